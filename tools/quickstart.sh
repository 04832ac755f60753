#!/usr/bin/env bash
# Makes .venv if need be, and trains a small STrans-G on the built-in Fashion-MNIST for
# at most five minutes. Run again, it goes on from its checkpoint.
set -euo pipefail
cd "$(dirname "$0")/.."
bash tools/setup_env.sh
config=configs/stransgan/quickstart.py
run=work_dirs/quickstart
resume=
if compgen -G "$run/iter_*.pth" >/dev/null; then
  resume=--resume
fi
.venv/bin/python tools/train.py $config $resume --cfg-options train_cfg.max_minutes=4.5 "$@"

cat <<EOF

The results are in $PWD/$run:
  samples/      the same seeds as training went on; open the last one
  curves.png    losses and the score
  iter_*.pth    checkpoints

Try next, from $PWD:
  tools/studio.py $run
  tools/sample.py $run --seeds 0-63 --out work_dirs/pictures
  tools/test.py $config $run
  .venv/bin/tensorboard --logdir $run
  tools/train.py $run --resume --cfg-options train_cfg.max_iters=10000 train_cfg.max_minutes=None
  tools/train.py configs/stransgan/custom.py --data YOUR_FOLDER --size 128
EOF
