#!/usr/bin/env bash
#SBATCH --requeue
#SBATCH --time=4:00:00
#
# A job that goes on where it was stopped, on whichever host it gets. It needs only curl and coreutils.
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

# A heartbeat that fails does not harm the job.
beat() {
  curl -sf --max-time 10 -H "@$work/headers" "$run/attempts/$attempt/heartbeat" "$@" || true
}

# It is refused while another job runs. "launch" tells the registry that this job's own earlier attempt is not one.
open_attempt() {
  api -X PUT "$run/attempts/$attempt" \
    -d "{\"exclusive\": true, \"launch\": {\"job\": \"slurm:${SLURM_CLUSTER_NAME:-}:$SLURM_JOB_ID\", \"restarts\": [${SLURM_RESTART_COUNT:-0}]}}"
}

# Any error ends the job here. Only "resume": null is a fresh start.
if ! open_attempt; then
  ! grep -qs '"unknown_field"' "$work/reply" || printf '\nthis script needs ckptd 0.2.0 or later: upgrade the server\n' >&2
  [[ -e $work/reply && $(<"$work/reply") =~ \"lost_in_s\":([0-9]+) ]] || exit 1
  printf '\nwaiting to see whether that job is alive\n' >&2
  sleep $((BASH_REMATCH[1] + 1))
  open_attempt
fi

# The heartbeats stop with this script, even if it is killed.
interval=30
if [[ $(beat -X POST) =~ \"lost_after_s\":([0-9]+) ]] && ((BASH_REMATCH[1] < 4 * interval)); then
  interval=$((BASH_REMATCH[1] / 4)).25
fi
while sleep "$interval" && kill -0 $$; do beat -X POST; done >/dev/null 2>&1 &
ending=failed
trap 'beat -o /dev/null --retry 3 -d "{\"status\": \"$ending\"}"; kill $! 2>/dev/null || true; rm -rf "$work"' EXIT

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
  if grep -q '"should_stop":true' "$work/reply"; then
    echo "another job has taken over this run" >&2
    exit 1
  fi
done
ending=finished
