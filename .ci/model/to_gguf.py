"""Downloads a small Llama-shaped model from Hugging Face, and writes it as GGUF: to_gguf.py NAME FILE."""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

source = Path(snapshot_download(sys.argv[1], allow_patterns=["*.json", "model.safetensors"]))
config, tokenizer, template = (
    json.loads((source / f"{name}.json").read_text()) for name in ("config", "tokenizer", "tokenizer_config")
)
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

out = gguf.GGUFWriter(sys.argv[2], "llama")
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_block_count(config["num_hidden_layers"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads)
out.add_head_count_kv(kv_heads)
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_freq_base(float(config["rope_theta"]))

vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
special = {token["content"] for token in tokenizer["added_tokens"]}
tokens = sorted(vocabulary, key=vocabulary.__getitem__)
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
out.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
out.add_chat_template(template["chat_template"])

data = (source / "model.safetensors").read_bytes()
start = 8 + struct.unpack("<Q", data[:8])[0]
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, about in json.loads(data[8:start]).items():
    if name == "__metadata__":
        continue
    assert about["dtype"] == "BF16", about
    first, last = about["data_offsets"]
    halves = np.frombuffer(data[start + first : start + last], dtype="<u2")
    tensor = (halves.astype(np.uint32) << 16).view(np.float32).reshape(about["shape"])
    # llama.cpp rotates neighbouring pairs, where Hugging Face rotates the two halves of a head.
    if count := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    out.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.astype(np.float16 if tensor.ndim == 2 else np.float32))

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
