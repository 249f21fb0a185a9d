//! The built-in agent's tools. They run in our own process, so they keep to the workspace themselves.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde_json::{Value, json};

use super::paths::plain_path;
use super::wire::{Call, CallResult, Tool, count, list, string};
use super::{answer, http};
use crate::host::disk::files_under;
use crate::pure::text;
use crate::pure::truth::json;
use crate::render::Render;
use crate::render::process::End;

const PAGE_BYTES: usize = 64 << 10;
const MAX_LISTED: usize = 1000;
const MAX_FOUND: usize = 100;
/// Once the results of one reply's calls are this long, its other calls are refused.
const MAX_RESULT_BYTES: usize = 1 << 20;

/// What the model is told when a call does not work.
struct Refusal {
    message: String,
    is_denial: bool,
}

impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        refusal(error.to_string())
    }
}

fn refusal(message: impl Into<String>) -> Refusal {
    Refusal {
        message: message.into(),
        is_denial: false,
    }
}

fn denial(message: String) -> Refusal {
    Refusal {
        message,
        is_denial: true,
    }
}

pub(super) fn offered(render: &Render) -> Vec<Tool> {
    let tool = |name, description, properties: Value, required: &[&str]| Tool {
        name,
        description,
        parameters: json!({ "type": "object", "properties": properties, "required": required }),
    };
    let text = json!({ "type": "string" });
    let mut tools = vec![
        tool(
            "list_files",
            "List the files under a directory, with their sizes.",
            json!({ "path": text }),
            &["path"],
        ),
        tool(
            "read_file",
            "Read a file, 64 KiB at a time, from a byte offset.",
            json!({ "path": text, "offset": { "type": "integer" } }),
            &["path"],
        ),
        tool(
            "search",
            "Find the lines that hold a text, in any letter case, in a file or under a directory.",
            json!({ "text": text, "path": text }),
            &["text"],
        ),
        tool(
            "write_file",
            "Create or replace a file.",
            json!({ "path": text, "content": text }),
            &["path", "content"],
        ),
        tool(
            "edit_file",
            "Replace `old`, which must occur once in the file, with `new`. A file that is not yet in the output \
             directory starts as a copy of the prior one.",
            json!({ "path": text, "old": text, "new": text }),
            &["path", "old", "new"],
        ),
    ];
    if !render.grants.programs.is_empty() {
        let program = json!({ "type": "string", "enum": render.grants.programs });
        let properties = json!({ "program": program, "args": { "type": "array", "items": text }, "stdin": text });
        tools.push(tool(
            "run",
            "Run a program among the watched files, without a shell.",
            properties,
            &["program"],
        ));
    }
    let description =
        "End the render with its truth and report. It may follow edits in the same reply.";
    tools.push(Tool {
        name: "finish",
        description,
        parameters: answer::parameters(render),
    });
    tools
}

pub(super) struct Toolbox<'a> {
    render: &'a Render<'a>,
    /// The latest call that was denied, and why.
    pub denied: Option<String>,
    pub has_finished: bool,
}

impl<'a> Toolbox<'a> {
    pub fn new(render: &'a Render<'a>) -> Self {
        Self {
            render,
            denied: None,
            has_finished: false,
        }
    }

    /// Carries out the calls of one reply. `finish` goes last, and only if all the others worked.
    pub fn call_all(&mut self, mut calls: Vec<Call>) -> Vec<CallResult> {
        calls.sort_by_key(|call| call.name == "finish");
        let mut results = Vec::new();
        let mut bytes = 0;
        let mut has_failed = false;
        for call in calls {
            let result =
                if bytes > MAX_RESULT_BYTES || http::Deadline::of(self.render).check().is_err() {
                    Err(refusal("this reply made too many calls"))
                } else if call.name == "finish" && has_failed {
                    Err(refusal(
                        "another call in this reply failed; mend that, and call `finish` again",
                    ))
                } else {
                    self.call(&call)
                };
            let is_error = result.is_err();
            let text = result.unwrap_or_else(|Refusal { message, is_denial }| {
                if is_denial {
                    self.denied = Some(message.clone());
                }
                format!("Error: {message}")
            });
            bytes += text.len();
            has_failed |= is_error;
            results.push(CallResult {
                id: call.id,
                text,
                is_error,
            });
        }
        results
    }

    fn call(&mut self, call: &Call) -> Result<String, Refusal> {
        let render = self.render;
        let args = match &call.arguments {
            Value::String(text) => json::parse(text.as_bytes())
                .map_err(|error| refusal(format!("the text of the arguments {error}")))?,
            other => other.clone(),
        };
        let path = || inside(render, string(&args["path"]));
        let text = |name: &str| {
            args[name]
                .as_str()
                .ok_or_else(|| refusal(format!("`{name}` must be a string")))
        };
        match call.name.as_str() {
            "list_files" => Ok(list_files(render, &path()?)),
            "read_file" => read_file(&path()?, count(&args["offset"])),
            "search" => Ok(search(render, &path()?, text("text")?)),
            "write_file" => {
                let content = match &args["content"] {
                    json @ (Value::Object(_) | Value::Array(_)) => json.to_string(),
                    _ => text("content")?.to_owned(),
                };
                write_file(render, &path()?, &content)
            }
            "edit_file" => edit_file(render, &path()?, text("old")?, text("new")?),
            "run" => run(render, &args),
            "finish" => {
                answer::write(render, &args).map_err(|fault| refusal(fault.message))?;
                self.has_finished = true;
                Ok("Finished.".to_owned())
            }
            other => Err(refusal(format!(
                "there is no tool `{}`",
                text::cut(other, 100)
            ))),
        }
    }
}

fn list_files(render: &Render, dir: &Path) -> String {
    let line = |entry: walkdir::DirEntry| {
        format!(
            "\n{} ({} bytes)",
            shown(render, entry.path()),
            entry.metadata().map_or(0, |meta| meta.len())
        )
    };
    let lines: Vec<_> = files_under(dir).map(line).collect();
    format!(
        "{}{}",
        text::count(lines.len(), "file"),
        text::list(&lines, MAX_LISTED)
    )
}

/// A piece starts and ends between characters, which may move either end back by up to three bytes.
fn read_file(path: &Path, offset: u64) -> Result<String, Refusal> {
    let mut file = std::fs::File::open(path)?;
    let from = file.seek(std::io::SeekFrom::Start(offset.saturating_sub(3)))?;
    let mut bytes = Vec::new();
    file.take(PAGE_BYTES as u64 + 4).read_to_end(&mut bytes)?;
    let boundary = |at: usize| {
        let at = at.min(bytes.len());
        let starts_a_character = |at: &usize| bytes.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
        (at.saturating_sub(3)..=at)
            .rev()
            .find(starts_a_character)
            .unwrap_or(at)
    };
    let start = boundary((offset - from) as usize);
    let end = boundary(start + PAGE_BYTES);
    let piece = String::from_utf8_lossy(&bytes[start..end]);
    if end < bytes.len() {
        Ok(format!(
            "{piece}\n[There is more, from offset {}.]",
            from + end as u64
        ))
    } else if piece.is_empty() {
        Ok("[There is nothing here.]".to_owned())
    } else {
        Ok(piece.into_owned())
    }
}

fn search(render: &Render, path: &Path, wanted: &str) -> String {
    let wanted = wanted.to_lowercase();
    let mut found = Vec::new();
    for entry in files_under(path) {
        let Ok(content) = std::fs::read_to_string(entry.path()) else {
            continue;
        };
        let mut offset = 0;
        for line in content.split_inclusive('\n') {
            if line.to_lowercase().contains(&wanted) {
                if found.len() == MAX_FOUND {
                    return found.concat() + "[There are more; search for a longer text.]";
                }
                let line = text::cut(line.trim_end(), 300);
                found.push(format!(
                    "{}, offset {offset}: {line}\n",
                    shown(render, entry.path())
                ));
            }
            offset += line.len();
        }
    }
    if found.is_empty() {
        "No line holds it.".to_owned()
    } else {
        found.concat()
    }
}

/// Models write LF, whatever they were shown.
fn with_endings_of(file: &[u8], text: &str) -> String {
    let lines = memchr::memchr_iter(b'\n', file).count();
    let is_crlf = lines > 0 && memmem::find_iter(file, b"\r\n").count() == lines;
    if is_crlf {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text.to_owned()
    }
}

fn write_file(render: &Render, path: &Path, content: &str) -> Result<String, Refusal> {
    let old = std::fs::read(path).unwrap_or_default();
    if content.contains(char::REPLACEMENT_CHARACTER) && std::str::from_utf8(&old).is_err() {
        return Err(refusal(
            "the file is not UTF-8, and this would lose some of its characters; use `edit_file`",
        ));
    }
    render
        .workspace
        .put(path, with_endings_of(&old, content).as_bytes(), false)?;
    Ok("Written.".to_owned())
}

fn edit_file(render: &Render, path: &Path, old: &str, new: &str) -> Result<String, Refusal> {
    let workspace = render.workspace;
    let source = match path.strip_prefix(workspace.out()) {
        Ok(name) if !path.exists() => {
            inside(render, &workspace.prior().join(name).to_string_lossy())?
        }
        _ => path.to_owned(),
    };
    let content = std::fs::read(source)?;
    let old = with_endings_of(&content, old);
    let new = with_endings_of(&content, new);
    match (
        memmem::find(&content, old.as_bytes()),
        memmem::rfind(&content, old.as_bytes()),
    ) {
        (Some(first), Some(last)) if first == last => {
            workspace.put(
                path,
                &[
                    &content[..first],
                    new.as_bytes(),
                    &content[first + old.len()..],
                ]
                .concat(),
                false,
            )?;
            Ok("Edited.".to_owned())
        }
        (Some(_), _) => Err(refusal(
            "`old` occurs more than once; give more of the text around it",
        )),
        (None, _) => Err(refusal(
            "`old` is not in the file; give it exactly as it stands",
        )),
    }
}

/// A path in the workspace as the tools take it: from the directory of the watched files.
pub(super) fn shown(render: &Render, path: &Path) -> String {
    match path.strip_prefix(render.workspace.project()) {
        Ok(watched) => watched.display().to_string(),
        Err(_) => Path::new("..")
            .join(path.strip_prefix(&render.workspace.dir).unwrap_or(path))
            .display()
            .to_string(),
    }
}

fn inside(render: &Render, given: &str) -> Result<PathBuf, Refusal> {
    plain_path(render, &render.workspace.project().join(given)).ok_or_else(|| {
        denial(format!(
            "`{}` was denied, as it is outside the workspace",
            text::cut(given, 100)
        ))
    })
}

fn run(render: &Render, args: &Value) -> Result<String, Refusal> {
    let program = string(&args["program"]);
    if !render
        .grants
        .programs
        .iter()
        .any(|granted| granted == program)
    {
        return Err(denial(format!(
            "`{}` was denied, as it is not under `### Tools`",
            text::cut(program, 100)
        )));
    }
    let mut process = render.process(program);
    process
        .command
        .args(list(&args["args"]).iter().filter_map(Value::as_str));
    process.input = args["stdin"].as_str();
    let ran = process.run();
    // What a tool prints goes to the provider.
    let shown = |bytes: &[u8]| {
        text::cut(
            &String::from_utf8_lossy(&render.environment.secrets.redact(bytes)),
            PAGE_BYTES,
        )
        .into_owned()
    };
    let status = if let End::Exited(status) = ran.end {
        Some(status)
    } else {
        None
    };
    Ok(
        json!({ "status": status, "stdout": shown(&ran.stdout), "stderr": shown(&ran.stderr) })
            .to_string(),
    )
}
