#!/bin/sh
# landrace's Slurm job: runs its arguments, and has Slurm start it again where that can help.
program=
stopping=
# The last job of an array has the array's own number, by which all of them would be requeued.
job=$SLURM_JOB_ID
[ -z "$SLURM_ARRAY_TASK_ID" ] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
trap 'stopping=yes; kill -TERM "$program" 2>/dev/null' TERM
# The time limit is near.
trap 'scontrol requeue "$job"' USR1
"$@" &
program=$!
[ -z "$stopping" ] || kill -TERM "$program"
while :; do
  wait "$program"
  status=$?
  kill -0 "$program" 2>/dev/null || break
done
# It was killed or it crashed; 130 is an orderly end on a signal.
if [ -z "$stopping" ] && [ "$status" -gt 130 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 100 ]; then
  sleep 2 # If Slurm killed it, this script is next, and must not bring a cancelled job back.
  [ -n "$stopping" ] || scontrol requeue "$job"
fi
exit "$status"
