//! A mock provider on loopback that keeps what it is asked, and a careful scripted model. The tests use both too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// A status line with any headers, and a body. The status `hang` sends nothing, `drop` hangs up, and `endless` sends the body for ever.
pub type Answer = (&'static str, String);

#[derive(Clone)]
pub struct Exchange {
    /// The request line and the headers.
    pub head: Vec<String>,
    pub body: Value,
    pub reply: String,
}

pub struct Mock {
    pub address: String,
    exchanges: Arc<Mutex<Vec<Exchange>>>,
}

impl Mock {
    /// It answers one request at a time.
    pub fn start(mut answer: impl FnMut(&Value) -> Answer + Send + 'static) -> Self {
        let exchanges = Arc::<Mutex<Vec<_>>>::default();
        let kept = exchanges.clone();
        let address = listen(move |stream| serve(stream, &mut answer, Some(&kept)));
        Self { address, exchanges }
    }

    /// It answers each request on a thread of its own, and keeps none.
    pub fn side_by_side(answer: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Self {
        let answer = Arc::new(answer);
        let address = listen(move |stream| {
            let answer = answer.clone();
            std::thread::spawn(move || serve(stream, &*answer, None));
        });
        Self {
            address,
            exchanges: Arc::default(),
        }
    }

    /// The exchanges since this was last called.
    pub fn take(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.exchanges.lock().unwrap())
    }
}

/// Returns the address.
fn listen(take: impl FnMut(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().map(Result::unwrap).for_each(take));
    address
}

fn serve(
    stream: TcpStream,
    answer: impl FnOnce(&Value) -> Answer,
    kept: Option<&Mutex<Vec<Exchange>>>,
) {
    let mut reader = BufReader::new(stream);
    let mut head = read_head(&mut reader);
    // It stands in for a proxy too.
    if head[0].starts_with("CONNECT") {
        write!(reader.get_mut(), "HTTP/1.1 200 OK\r\n\r\n").unwrap();
        head = read_head(&mut reader);
    }
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .unwrap();
    let body = serde_json::from_reader(reader.by_ref().take(length)).unwrap();
    let (status, reply) = answer(&body);
    if let Some(kept) = kept {
        let reply = reply.clone();
        kept.lock().unwrap().push(Exchange { head, body, reply });
    }
    let mut stream = reader.into_inner();
    match status {
        "hang" => std::mem::forget(stream),
        "drop" => drop(stream),
        "endless" => {
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").unwrap();
            while stream.write_all(reply.as_bytes()).is_ok() {}
        }
        _ => write!(
            stream,
            "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{reply}"
        )
        .unwrap(),
    }
}

fn read_head(reader: &mut impl BufRead) -> Vec<String> {
    let lines = reader.lines().map(Result::unwrap);
    lines.take_while(|line| !line.is_empty()).collect()
}

/// A chat completion that cost 45 fresh tokens and 60 reused ones.
pub fn completion(message: Value, finish: &str) -> Answer {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}});
    let choice = json!({"message": message, "finish_reason": finish});
    (
        "200 OK",
        json!({"model": "m-1", "usage": usage, "choices": [choice]}).to_string(),
    )
}

pub fn calling(calls: &[(&str, Value)]) -> Answer {
    let call = |(number, (name, arguments)): (usize, &(&str, Value))| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        json!({"id": format!("c{number}"), "type": "function", "function": function})
    };
    completion(
        json!({"tool_calls": calls.iter().enumerate().map(call).collect::<Vec<_>>()}),
        "tool_calls",
    )
}

pub const CONTRACT: &str = "---\nname: shout\nkind: responsibility\n---\n\n### Requires\n\n- each `en/*.md`: a page\n\n\
### Maintains\n\nThe same page in capitals.\n\n### Runtime\n\n- `publish`: `loud/**`\n";

/// 15 KB, with one word that the caller chooses.
pub fn page(word: &str) -> String {
    let line = |number| {
        let word = if number == 100 { word } else { "plain" };
        format!(
            "Line {number:03} of the manual says a {word} thing about timeouts and connection pools.\n"
        )
    };
    (0..200).map(line).collect()
}

/// Keeps [`CONTRACT`] for `en/page.md`. It knows only what it is sent, and edits no text that it has not seen.
pub fn careful(request: &Value) -> Answer {
    let messages = request["messages"].as_array().unwrap();
    let seen: String = messages
        .iter()
        .filter_map(|message| message["content"].as_str())
        .collect();
    let changed = |sign: &str| {
        seen.lines()
            .find_map(|line| line.strip_prefix(sign))
            .map(str::to_uppercase)
    };
    if let Some((old, new)) = changed("-Line").zip(changed("+Line")) {
        if !seen.contains(&old) {
            return calling(&[("read_file", json!({"path": "loud/page.md"}))]);
        }
        let edit = json!({"path": "loud/page.md", "old": old, "new": new});
        return calling(&[
            ("edit_file", edit),
            (
                "finish",
                json!({"truth_patch": {}, "summary": "One word changed."}),
            ),
        ]);
    }
    let source: String = seen
        .split_inclusive('\n')
        .filter(|line| line.starts_with("Line"))
        .collect();
    if source.is_empty() {
        return calling(&[("read_file", json!({"path": "en/page.md"}))]);
    }
    let write = json!({"path": "loud/page.md", "content": source.to_uppercase()});
    calling(&[
        ("write_file", write),
        (
            "finish",
            json!({"truth": {"lines": 200}, "summary": "A new page."}),
        ),
    ])
}
