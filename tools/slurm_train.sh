#!/usr/bin/env bash
# Trains under Slurm, one task for each GPU.
# Settings: GPUS (8), GPUS_PER_NODE (8), CPUS_PER_TASK (5), SRUN_ARGS and PORT (29500).
set -euo pipefail
if (($# < 4)); then
  echo "usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [arguments of train.py]" >&2
  exit 2
fi
gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
read -ra extra <<<"${SRUN_ARGS:-}"
export MASTER_PORT=${PORT:-29500}
exec srun --partition="$1" --job-name="$2" --gres="gpu:$per_node" --ntasks="$gpus" \
  --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 \
  ${extra[@]+"${extra[@]}"} \
  "${PYTHON:-python3}" -u "$(cd "$(dirname "$0")" && pwd)/train.py" "$3" --work-dir "$4" \
  --launcher slurm "${@:5}"
