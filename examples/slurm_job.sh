#!/usr/bin/env bash
#SBATCH --requeue
#SBATCH --time=4:00:00
#
# A job that goes on where it was stopped, on whichever node it gets. It needs only curl and coreutils.
#
#     CKPT_URL=http://registry:8470 sbatch slurm_job.sh tinylm/baseline ./train
#
# The command is run as `./train FOLDER FROM TO`. It trains from step FROM to step TO, and keeps its state in FOLDER.
set -euo pipefail

run=${CKPT_URL:?}/v1/runs/${1:?usage: slurm_job.sh PROJECT/RUN COMMAND...}
shift
steps=${STEPS:-1000}
save_every=${SAVE_EVERY:-100}
attempt=${SLURM_JOB_ID:?}.${SLURM_RESTART_COUNT:-0}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/state"

# The token goes through a file, where ps does not show it.
echo "${CKPT_TOKEN:+Authorization: Bearer $CKPT_TOKEN}" >"$work/headers"
# Replies go to a file, which a retry starts afresh; on a pipe, two tries would run together.
api() {
  rm -f "$work/reply"
  curl -sS --fail-with-body --retry 8 --retry-connrefused -H "@$work/headers" -o "$work/reply" "$@" || {
    [ ! -e "$work/reply" ] || head -c 2000 "$work/reply" >&2
    return 1
  }
}

# A doubt is a reason, short of proof, to think that a checkpoint cannot be resumed from.
show_doubts() {
  grep -oE '"code":"[a-z_]+","message":"([^"\\]|\\.)*"' "$work/reply" | sed "s/^/step $step is in doubt: /" >&2 || true
}

# Any error ends the job here. Only "resume": null is a fresh start.
api -X PUT "$run/attempts/$attempt"
step=0
if ! grep -q '"resume":null}$' "$work/reply"; then
  [[ $(<"$work/reply") =~ \"resume\":\{\"id\":\"([0-9a-f]{40})\"[^{]*\"step\":([0-9]+) ]]
  id=${BASH_REMATCH[1]} step=${BASH_REMATCH[2]}
  show_doubts
  api "$run/checkpoints/$id/tar"
  tar xf "$work/reply" -C "$work/state"
  api "$run/checkpoints/$id/sha256sums"
  (cd "$work/state" && sha256sum --check --quiet "$work/reply")
  echo "resumed from step $step"
fi

while ((step < steps)); do
  next=$((step + save_every < steps ? step + save_every : steps))
  "$@" "$work/state" "$step" "$next"
  step=$next
  tar chf "$work/state.tar" -C "$work/state" .
  api -T "$work/state.tar" "$run/checkpoints/$step/tar?attempt=$attempt&sha256=$(sha256sum <"$work/state.tar" | cut -c-64)"
  show_doubts
done
