#!/usr/bin/env bash
# Runs logkin on the other processor, x86-64 or Arm, under qemu-user, and compares its results with this machine's.
# It needs Linux, micromamba and qemu-user. `make emulated` calls it.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [ "$(uname -m)" = x86_64 ]; then cpu=aarch64 platform=linux-aarch64; else cpu=x86_64 platform=linux-64; fi
work=$PWD/build/emulated
prefix=$work/$cpu
python=$prefix/bin/python3.12

if [ ! -e "$python.emulated" ]; then
  CONDA_OVERRIDE_GLIBC=2.28 micromamba create --quiet --yes --prefix "$prefix" --platform $platform --no-pyc \
    --channel conda-forge python=3.12 "sysroot_$platform=2.28" libstdcxx >/dev/null
  # logkin starts Python again to compile its kernels, so the interpreter becomes a script that starts qemu.
  mv "$python" "$python.emulated"
  cat >"$python" <<SCRIPT
#!/bin/sh
exec qemu-$cpu -cpu max -L "$prefix/$cpu-conda-linux-gnu/sysroot" -E "LD_LIBRARY_PATH=$prefix/lib" "$python.emulated" "\$@"
SCRIPT
  chmod +x "$python"
fi
.venv/bin/uv pip install --quiet --python .venv/bin/python --python-version 3.12 --python-platform $cpu-manylinux_2_28 \
  --only-binary :all: --target "$prefix/lib/python3.12/site-packages" --requirements pyproject.toml

.venv/bin/python -m bench.weblog "$work/access.log" 50000
.venv/bin/python -m bench.inputs "$work" graph-small
head -n 2000 "$work/graph-small" >"$work/friends.txt"

results() {
  local logkin=("$1" -m logkin)
  rm -rf "$work/store"
  "${logkin[@]}" ingest "$work/store" "$work/access.log" -q
  "${logkin[@]}" count "$work/store" --by day,browser --metrics requests,ips,visitors,visits,bytes,peak_per_minute -q
  "${logkin[@]}" clean "$work/access.log" --fields all,provider,bot_reason,visit -q
  "${logkin[@]}" report "$work/access.log" -q
  for job in pairs suggest summary; do "${logkin[@]}" friends $job "$work/friends.txt" -q; done
}

export PYTHONPATH=$PWD/src XDG_CACHE_HOME=$work/cache
results .venv/bin/python >"$work/native.txt"
results "$python" >"$work/emulated.txt"
cmp "$work/native.txt" "$work/emulated.txt"
echo "$(wc -l <"$work/native.txt") lines of results are the same on $cpu."
