"""Checks the built-in agent's requests against the official SDKs. `.ci/sdk-types` starts this with the binary.

Each scripted reply must pass the SDK's model of a reply, and each request the SDK's type for a request.
The SDK's own client then sends the same request, and must agree on the path and the headers.
"""

import json
import sys
from dataclasses import dataclass, field

import anthropic
import openai
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from job import FORMATS, KEY, REVIEW, Json, Request, reconcile, report, serving
from strict import faults

REQUESTS = {"chat": CompletionCreateParamsNonStreaming, "responses": ResponseCreateParamsNonStreaming, "messages": MessageCreateParamsNonStreaming}
HEADERS = ("authorization", "x-api-key", "anthropic-version", "content-type")
ANSWER = {"truth": {"mood": "unhappy"}, "summary": "Read the review."}


@dataclass
class Turn:
    text: str = ""
    calls: dict[str, Json] = field(default_factory=dict)


SCRIPTS = {
    "with tools": [
        Turn("I will look.", {"read_file": {"path": "review.txt"}, "list_files": {"path": "."}}),
        Turn(calls={"read_file": {"path": "absent.txt"}}),
        Turn(calls={"finish": ANSWER}),
    ],
    "without tools": [Turn("I cannot call tools."), Turn(json.dumps(ANSWER))],
    "blocks": [Turn(json.dumps({"results": [{"id": "b1", "result": REVIEW.upper()}]}))],
}
# The name of a current model adds marks for the cache, and a low effort for blocks.
CURRENT = {"chat": "gpt-6-sol", "responses": "gpt-6-sol", "messages": "claude-sonnet-5-5"}
ADDED = {"chat": ["prompt_cache_breakpoint", "reasoning_effort"], "responses": ["prompt_cache_options", "effort"], "messages": ["format", "effort"]}


def chat(turn: Turn, number: int) -> Json:
    message: Json = {"role": "assistant", "content": turn.text or None, "refusal": None, "annotations": []}
    if turn.calls:
        message["tool_calls"] = [
            {"id": f"call_{number}_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for name, arguments in turn.calls.items()
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if turn.calls else "stop"}
    usage = {"prompt_tokens": 140, "prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens": 10, "total_tokens": 150}
    reply = {"id": f"chat_{number}", "object": "chat.completion", "created": 0, "model": "test-model", "choices": [choice], "usage": usage}
    openai.types.chat.ChatCompletion.model_validate(reply, strict=True)
    return reply


def responses(turn: Turn, number: int) -> Json:
    output: list[Json] = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "opaque"}]
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}]
        output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "phase": "commentary" if turn.calls else "final_answer", "content": content})
    for name, arguments in turn.calls.items():
        ids = {"id": f"fc_{number}_{name}", "call_id": f"call_{number}_{name}"}
        output.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments), "status": "completed"})
    usage: Json = {"input_tokens": 140, "output_tokens": 10, "total_tokens": 150}
    usage |= {"input_tokens_details": {"cached_tokens": 40, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 4}}
    reply = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": "test-model", "status": "completed", "error": None}
    reply |= {"output": output, "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    openai.types.responses.Response.model_validate(reply, strict=True)
    return reply


def messages(turn: Turn, number: int) -> Json:
    content: list[Json] = [{"type": "thinking", "thinking": "Hm.", "signature": "opaque"}]
    if turn.text:
        content.append({"type": "text", "text": turn.text, "citations": None})
    for name, arguments in turn.calls.items():
        content.append({"type": "tool_use", "id": f"toolu_{number}_{name}", "name": name, "input": arguments, "caller": {"type": "direct"}})
    usage = {"input_tokens": 70, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 40, "output_tokens": 10}
    reply = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "test-model", "content": content, "usage": usage}
    reply["stop_reason"] = "tool_use" if turn.calls else "end_turn"
    anthropic.types.Message.model_validate(reply, strict=True)
    return reply


def send_by_sdk(wire: str, url: str, body: Json) -> None:
    if wire == "messages":
        anthropic.Anthropic(base_url=url, api_key=KEY, timeout=30).messages.create(**body)
    else:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY)
        (client.chat.completions if wire == "chat" else client.responses).create(**body)


def headers(request: Request) -> dict[str, str]:
    return {name: request.headers[name] for name in HEADERS if name in request.headers}


def check(wire: str, name: str, script: list[Turn], model: str) -> bool:
    write = {"chat": chat, "responses": responses, "messages": messages}[wire]
    replies = [write(turn, number) for number, turn in enumerate(script)]
    requests: list[Request] = []

    def answer(request: Request) -> tuple[int, Json]:
        requests.append(request)
        return 200, replies[min(len(requests), len(replies)) - 1]

    with serving(answer) as url:
        ended = reconcile(sys.argv[1], wire, url, by_block=name == "blocks", OPENPROSE_DEFAULT_MODEL=model)
        ours = list(requests)
        if ended.exit != 0 or len(ours) != len(script):
            return report(f"{wire} {name}", [f"exit {ended.exit} after {len(ours)} requests", ended.said])
        send_by_sdk(wire, url, ours[-1].body)
    last, theirs = ours[-1], requests[-1]
    wrong = [fault for at, request in enumerate(ours, 1) for fault in faults(request.body, REQUESTS[wire], f"request {at}")]
    # A reply's message goes back whole, as OpenAI's guide to function calling sends it, with this key of replies.
    wrong = [fault for fault in wrong if not fault.endswith("has the unknown key `annotations`")]
    stray = json.loads(json.dumps(last.body))
    stray["input" if wire == "responses" else "messages"][-1]["stray"] = 1
    checks = {
        "a stray key would not be noticed": bool(faults(stray, REQUESTS[wire])),
        f"the path is {last.path}, and the SDK's {theirs.path}": last.path == theirs.path,
        f"the headers are {headers(last)}, and the SDK's {headers(theirs)}": headers(last) == headers(theirs),
        f"it lacks one of {ADDED[wire]}": (name, model) != ("blocks", CURRENT[wire]) or all(f'"{key}"' in json.dumps(last.body) for key in ADDED[wire]),
        "the model never saw the review": REVIEW in json.dumps(last.body),
        f"tokens {ended.tokens()}": (ended.tokens()["fresh"], ended.tokens()["reused"]) == (110 * len(script), 40 * len(script)),
    }
    return report(f"{wire} {name}, {model}", wrong + [what for what, holds in checks.items() if not holds], f"({len(ours)} requests)")


if __name__ == "__main__":
    print(f"openai {openai.__version__}, anthropic {anthropic.__version__}")
    results = [check(wire, name, script, model) for wire in FORMATS for name, script in SCRIPTS.items() for model in ("test-model", CURRENT[wire])]
    sys.exit(0 if all(results) else 1)
