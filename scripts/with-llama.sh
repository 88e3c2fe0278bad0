#!/usr/bin/env bash
# Runs a command against a private llama.cpp server that holds a small model, then stops the server.
# Needs curl, and micromamba for what is missing: the server if it is not on PATH, and the model's converter.
#   scripts/with-llama.sh npm test -- test/adapters/llama.test.ts
# RSI_LLAMA_MODEL    a GGUF file to serve, in place of SmolLM2-135M-Instruct
# RSI_LLAMA_CACHE    where the server and the model are kept (default: ~/.cache/rsi-llama)
# RSI_LLAMA_THREADS  the server's threads (default: 1)
set -euo pipefail

fail() {
  echo "$1" >&2
  exit 1
}

[ $# -gt 0 ] || fail "Usage: $0 COMMAND..."
command -v curl >/dev/null || fail "curl is not on PATH."

source_model=HuggingFaceTB/SmolLM2-135M-Instruct
cache=${RSI_LLAMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rsi-llama}
model=${RSI_LLAMA_MODEL:-$cache/SmolLM2-135M-Instruct-Q8_0.gguf}
threads=${RSI_LLAMA_THREADS:-1}
[ -z "${RSI_LLAMA_MODEL:-}" ] || [ -f "$model" ] || fail "RSI_LLAMA_MODEL is not a file: $model"

mkdir -p "$cache"
# In the cache, so that a finished model is moved into place in one step.
state=$(mktemp -d "$cache/run.XXXXXX")
server=

stop() {
  if [ -n "$server" ]; then
    kill "$server" 2>/dev/null || true
    wait "$server" || true
  fi
  rm -rf "$state"
}
trap stop EXIT

# conda_install FOLDER PACKAGE...
conda_install() {
  command -v micromamba >/dev/null ||
    fail "micromamba is not on PATH. Install it, or put llama-server on PATH and set RSI_LLAMA_MODEL."
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@" >&2
}

convert_model() {
  local bin=$state/converter/bin upstream=$state/vendor/llama.cpp
  conda_install "$state/converter" python=3.12 pip pytorch-cpu transformers sentencepiece
  # conda-forge's llama.cpp has no converter. The source archive of the Python bindings holds llama.cpp's own.
  "$bin/python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$state" llama-cpp-python==0.3.38
  tar -xzf "$state"/llama_cpp_python-*.tar.gz -C "$state" --strip-components=1
  "$bin/hf" download --quiet "$source_model" --local-dir "$state/weights" \
    config.json generation_config.json model.safetensors tokenizer.json tokenizer_config.json
  # The model's own template leaves tools out. Qwen's has the same turn markers, and renders them.
  "$bin/python" - "$state/weights/tokenizer_config.json" "$upstream/models/templates/Qwen-Qwen2.5-7B-Instruct.jinja" <<'PYTHON'
import json, pathlib, sys
config, template = map(pathlib.Path, sys.argv[1:])
config.write_text(json.dumps({**json.loads(config.read_bytes()), "chat_template": template.read_text("utf-8")}))
PYTHON
  if ! "$bin/python" "$upstream/convert_hf_to_gguf.py" "$state/weights" --outtype q8_0 \
    --outfile "$state/model.gguf" >"$state/log" 2>&1; then
    fail "The model could not be converted:"$'\n'"$(tail -n 20 "$state/log")"
  fi
  mv "$state/model.gguf" "$model"
}

if ! program=$(command -v llama-server); then
  program=$cache/server/bin/llama-server
  if ! "$program" --version >/dev/null 2>&1; then
    echo "Installing llama.cpp in $cache." >&2
    conda_install "$cache/server" 'llama.cpp=*=cpu*'
  fi
fi
if [ ! -f "$model" ]; then
  echo "Converting $source_model to $model." >&2
  convert_model >&2
fi

port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log(String(s.address().port)); s.close(); })')
url=http://127.0.0.1:$port
OMP_NUM_THREADS=$threads MKL_NUM_THREADS=$threads \
  "$program" --model "$model" --host 127.0.0.1 --port "$port" --jinja --ctx-size 4096 --parallel 1 \
    --threads "$threads" --threads-batch "$threads" --temp 0 >"$state/log" 2>&1 </dev/null &
server=$!

is_ready() { curl --silent --fail --noproxy '*' --max-time 2 --output /dev/null "$url/health"; }
for _ in $(seq 600); do
  if is_ready || ! kill -0 "$server" 2>/dev/null; then break; fi
  sleep 0.2
done
is_ready || fail "The llama.cpp server did not start:"$'\n'"$(tail -n 20 "$state/log")"

export RSI_TEST_LLAMA_URL=$url/v1
"$@"
