"""A made-up sentence encoder in the format of sentence-transformers, and a hub that serves it."""

import hashlib
import json
import string
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

WIDTH, HEADS, LAYERS, LENGTH = 32, 2, 2, 24
COMMIT = "1" * 40


def write(folder, words=(), pooling="mean", seed=0):
    """Writes a BERT with random weights that knows `words`, and spells others. Returns its name."""
    from safetensors.numpy import save_file

    letters = string.ascii_lowercase + string.digits
    pieces = [*letters, *string.punctuation, *(f"##{letter}" for letter in letters), *words]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys(pieces)]
    random = np.random.default_rng(seed)
    weights = {}

    def add(name, *shape, mean=0.0, deviation=0.1, bias=True):
        weights[f"{name}.weight"] = random.normal(mean, deviation, shape).astype(np.float32)
        if bias:
            weights[f"{name}.bias"] = random.normal(0, 0.05, shape[0]).astype(np.float32)

    add("embeddings.word_embeddings", len(vocabulary), WIDTH, deviation=1, bias=False)
    add("embeddings.position_embeddings", LENGTH, WIDTH, bias=False)
    add("embeddings.token_type_embeddings", 2, WIDTH, bias=False)
    add("embeddings.LayerNorm", WIDTH, mean=1)
    add("pooler.dense", WIDTH, WIDTH)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{layer}.attention.{part}", WIDTH, WIDTH)
        add(f"{layer}.intermediate.dense", 2 * WIDTH, WIDTH)
        add(f"{layer}.output.dense", WIDTH, 2 * WIDTH)
        for part in ("attention.output", "output"):
            add(f"{layer}.{part}.LayerNorm", WIDTH, mean=1)

    settings = {
        "config.json": {
            "model_type": "bert",
            "architectures": ["BertModel"],
            "vocab_size": len(vocabulary),
            "num_hidden_layers": LAYERS,
            "num_attention_heads": HEADS,
            "hidden_size": WIDTH,
            "intermediate_size": 2 * WIDTH,
            "max_position_embeddings": LENGTH,
        },
        "tokenizer_config.json": {"do_lower_case": True},
        "sentence_bert_config.json": {"max_seq_length": LENGTH},
        "modules.json": [{"type": "sentence_transformers.models.Normalize"}],
        "1_Pooling/config.json": {
            "pooling_mode_cls_token": pooling == "cls",
            "pooling_mode_max_tokens": pooling == "max",
        },
    }
    (folder / "1_Pooling").mkdir(parents=True)
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    save_file(weights, folder / "model.safetensors")
    return str(folder)


class Hub(BaseHTTPRequestHandler):
    """Answers as Hugging Face does, with the server's `files` under any repository's name."""

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append(path)
        server.answering.wait()
        name = path.partition("/resolve/")[2].partition("/")[2]
        status, body = 200, server.files.get(name, b"")
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": n, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                for n, c in server.files.items()
            ]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/models/"):
            body = json.dumps({"id": "tiny/encoder", "sha": COMMIT}).encode()
        elif name not in server.files:
            status = 404
        self.send_response(403 if name in server.refused else status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def hub(folder):
    """Serves the folder. It fails for the names in `refused`, and hangs unless `answering`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    paths = [path for path in folder.rglob("*") if path.is_file()]
    server.files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    server.requests, server.refused, server.answering = [], set(), threading.Event()
    server.answering.set()
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.answering.set()
        server.shutdown()
        server.server_close()
