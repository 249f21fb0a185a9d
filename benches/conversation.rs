//! How much the built-in agent sends and receives for a page, and then for a one-word edit to it.

use crate::model::{CONTRACT, Mock, careful, page};
use crate::repo::{Repo, time};

pub fn run() {
    let repo = Repo::new();
    let mock = Mock::start(careful);
    repo.write("src/shout.prose.md", CONTRACT);
    for (what, word) in [("a new page", "plain"), ("a one-word edit", "clear")] {
        repo.write("en/page.md", page(word));
        repo.commit();
        let variables = [
            ("OPENPROSE_AGENT", "openai"),
            ("OPENAI_BASE_URL", &mock.address),
        ];
        time(repo.prose_command().arg("reconcile").envs(variables));
        assert_eq!(
            std::fs::read_to_string(repo.dir.join("loud/page.md")).unwrap(),
            page(word).to_uppercase()
        );
        let exchanges = mock.take();
        assert!(
            exchanges
                .iter()
                .all(|it| it.head[0].starts_with("POST /chat/completions"))
        );
        let sent: usize = exchanges.iter().map(|it| it.body.to_string().len()).sum();
        let received: usize = exchanges.iter().map(|it| it.reply.len()).sum();
        let size = page(word).len();
        println!(
            "  {what}, {size} bytes: requests {}, bytes sent {sent}, bytes received {received}",
            exchanges.len()
        );
    }
}
