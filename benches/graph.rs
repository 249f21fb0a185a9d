//! The generated graph: groups of ten nodes. One reads a file, eight read that one, and one reads the eight.

use serde_json::Value;

use crate::repo::Repo;

pub const ARMS: usize = 8;

pub fn generate(nodes: usize) -> Repo {
    let repo = Repo::new();
    for group in 0..nodes / 10 {
        let reads = |producer: &str| format!("the whole truth of `{producer}`");
        let cat = |producer: &str| format!("cat \"$PROSE_INPUTS/{producer}/truth.json\"");
        let source = format!("g{group}-source");
        set_input(&repo, group, 0);
        repo.node(
            &source,
            &[format!("`in/{group}.json`")],
            &format!("cat in/{group}.json"),
        );
        let arms: Vec<_> = (0..ARMS).map(|arm| format!("g{group}-arm{arm}")).collect();
        arms.iter()
            .for_each(|arm| repo.node(arm, &[reads(&source)], &cat(&source)));
        repo.node(
            &format!("g{group}-join"),
            &arms.iter().map(|arm| reads(arm)).collect::<Vec<_>>(),
            &cat(&arms[0]),
        );
    }
    repo.commit();
    repo
}

pub fn set_input(repo: &Repo, group: usize, version: usize) {
    repo.write(
        &format!("in/{group}.json"),
        format!("{{\"group\": {group}, \"version\": {version}}}\n"),
    );
}

/// Lengthens every node's ledger to `receipts` by repeating its render, in files of the size that passes leave.
pub fn age(repo: &Repo, receipts: usize) {
    for dir in repo
        .dir
        .join("state/world-model")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if dir.ends_with("@forme") {
            continue;
        }
        let mut log = std::fs::read_to_string(dir.join("receipts.jsonl")).unwrap();
        let mut receipt: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
        std::fs::create_dir_all(dir.join("receipts")).unwrap();
        for count in log.lines().count()..receipts {
            if log.len() > 128 << 10 {
                std::fs::write(
                    dir.join(format!("receipts/20260101T000000Z-{count:012}.jsonl")),
                    std::mem::take(&mut log),
                )
                .unwrap();
            }
            let fields = receipt.as_object_mut().unwrap();
            let (prev, sig) = (fields.remove("id").unwrap(), fields.remove("sig").unwrap());
            receipt["prev"] = prev;
            receipt["id"] =
                format!("blake3:{}", blake3::hash(receipt.to_string().as_bytes())).into();
            receipt["sig"] = sig;
            log += &format!("{receipt}\n");
        }
        std::fs::write(dir.join("receipts.jsonl"), log).unwrap();
    }
    repo.commit();
}
