#!/usr/bin/env bash
# Two Ray nodes that share nothing but an S3 server, one of which is cut off and killed mid-run.
# Needs root, iproute2, and SeaweedFS's `weed` on PATH. After `make setup`: tests/two_nodes.sh
set -euo pipefail
cd "$(dirname "$0")/.."
if [[ $$ != 1 ]]; then # Start again with no outside network. Every process ends with this one.
  exec unshare --net --mount --pid --fork --kill-child --mount-proc bash tests/two_nodes.sh
fi

work=$(mktemp -d)
trap 'rm -rf "$work" 2>/dev/null' EXIT
export PATH=$PWD/.venv/bin:$PATH HOME=$work/home RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$RANDOM$RANDOM
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:
export AWS_ENDPOINT_URL=http://10.77.0.1:8333 AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
export AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
unset RAY_ADDRESS http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
mkdir "$HOME" "$work/store"
echo '{}' >"$HOME/ray_bootstrap_config.yaml"

eventually() {
  for _ in $(seq 300); do
    "$@" >/dev/null 2>&1 && return
    sleep 1
  done
  echo "FAILED: gave up on: $*" >&2
  tail -n 20 "$work"/*.log >&2
  exit 1
}

# start_node NUMBER RAY_OPTION...: with its own network, processes and disk. Sets $node.
start_node() {
  local number=$1
  shift
  ip netns add "node$number"
  ip link add "link$number" type veth peer name eth0 netns "node$number"
  ip link set "link$number" master switch up
  ip -n "node$number" address add "10.77.0.$number/24" dev eth0
  ip -n "node$number" link set eth0 up
  ip -n "node$number" link set lo up
  nsenter "--net=/run/netns/node$number" unshare --mount --pid --fork --kill-child --mount-proc \
    sh -c 'mount -t tmpfs disk /mnt && mount -t tmpfs memory /dev/shm && exec "$@"' node \
    env RAY_TMPDIR=/mnt TMPDIR=/mnt ray start --block --num-cpus=1 --object-store-memory=300000000 \
    "--node-ip-address=10.77.0.$number" "$@" >"$work/node$number.log" 2>&1 &
  node=$!
  disown
}

submit() {
  ray job submit --address http://10.77.0.2:8265 -- noisyor run s3://bucket/text.txt --workers 2 \
    --topics 4,2 --set tracking.enabled=false --set train.max_product_steps=6000 \
    --set checkpoints.every_steps=500 "$@"
}

in_store() { python -c "from noisyor.paths import as_path; bucket = as_path('s3://bucket'); $1"; }

mount -t tmpfs names /run
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.1/24 dev switch
ip link set switch up
weed server -s3 -ip 10.77.0.1 -dir "$work/store" -master.telemetry=false \
  -master.volumeSizeLimitMB 64 -volume.max 32 >"$work/s3.log" 2>&1 &
start_node 2 --head --dashboard-host=10.77.0.2
eventually python -c "from pyarrow import fs
fs.FileSystem.from_uri('s3://bucket?allow_bucket_creation=true')[0].create_dir('bucket')"
eventually in_store "from tests.corpora import themed
(bucket / 'text.txt').write_bytes('\n'.join(themed(5000)).encode())"
eventually ray job list --address http://10.77.0.2:8265
start_node 3 --address=10.77.0.2:6379
eventually grep -q "runtime started" "$work/node3.log"

echo "== A run folder on one node's disk is refused"
submit --out /mnt/run >"$work/refused.log" 2>&1 && exit 1
grep -m1 "cannot see the run folder" "$work/refused.log"

echo "== A run in the store outlives a node"
submit --out s3://bucket/run >"$work/job.log" 2>&1 &
job=$!
eventually in_store "assert any('step-' in p.name for p in (bucket / 'run/checkpoints').iterdir())"
ip link set link3 down # First, so that it says no goodbye.
kill -KILL "$node"
SECONDS=0
wait "$job" || { cat "$work/job.log"; exit 1; }
grep -E "Starting . worker|Warning|Resuming|Test Elbo" "$work/job.log"
in_store "import json; found = json.loads((bucket / 'run/metrics.json').read_bytes())
assert found['resumed_from_step'] >= 500 and found['workers'] == 1, found
assert found['test_elbo'] > found['test_independent'] + 2, found"
echo "PASSED: the run ended $SECONDS seconds after the node died."
