#!/usr/bin/env bash
# A throw-away single-node SLURM for tests. Needs root; no systemd, no cgroups.
#   slurm_sandbox.sh start DIR
#   slurm_sandbox.sh exec  DIR CMD...      (run sbatch, snakemake, pytest ... against it)
#   slurm_sandbox.sh stop  DIR
# All state is in DIR (keep the path short: it holds unix sockets). Everything runs in a
# private network namespace whose only interface is loopback, because srun and
# mpiexec listen on every interface. So ports never clash, and clients must use `exec`.
# Debian 12: apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
set -euo pipefail
usage() { sed -n '2,5p' "$0" >&2; exit 2; }
[ $# -ge 2 ] || usage
cmd=$1; D=$(realpath -m "$2"); shift 2
export SLURM_CONF=$D/slurm.conf PATH=$PATH:/usr/sbin:/sbin

# A pid file holds "pid starttime", so a recycled pid is never signalled.
born() { awk '{sub(/.*\) /,""); if ($1!="Z") print $20}' "/proc/$1/stat" 2>/dev/null; }
alive() { [ -f "$D/$1.id" ] && read -r pid t <"$D/$1.id" && [ "$(born "$pid")" = "$t" ]; }
spawn() { local n=$1; shift; setsid "$@" </dev/null >"$D/$n.out" 2>&1 & echo "$! $(born $!)" >"$D/$n.id"; }
await() { local w=$1 end=$((SECONDS + 40)); shift
  until "$@" >/dev/null 2>&1; do
    [ $SECONDS -lt $end ] || { echo "timed out waiting for $w; see $D/*.out" >&2; return 1; }
    sleep 0.1
  done; }
enter() { alive netns || return 1; NS=(nsenter -t "$pid" -n); }
queue_empty() { [ -z "$("${NS[@]}" squeue -h)" ]; }
node_idle() { [ "$("${NS[@]}" sinfo -h -o %t)" = idle ]; }
own_netns() { [ "$(readlink "/proc/$1/ns/net")" != "$(readlink /proc/self/ns/net)" ]; }
gone() { ! alive "$1"; }

stop() {
  if enter && alive slurmctld; then
    "${NS[@]}" scancel --partition=debug || true; await "jobs to end" queue_empty || true
  fi
  for n in slurmd slurmctld munged netns; do
    if alive $n; then kill "$pid"; await "$n to end" gone $n || kill -9 "$pid"; fi
    rm -f "$D/$n.id"
  done
}

start() {
  local host
  if alive netns; then echo "already running in $D" >&2; exit 1; fi
  host=$(hostname -s); mkdir -p "$D"/{state,spool,bin}; chmod 755 "$D"
  trap stop EXIT
  spawn netns unshare -n sleep infinity; enter; await namespace own_netns "$pid"
  "${NS[@]}" ip link set lo up
  "${NS[@]}" ip addr add 127.0.0.2/8 dev lo  # getaddrinfo(AI_ADDRCONFIG) ignores 127.0.0.1
  (umask 077; head -c 1024 /dev/urandom >"$D/munge.key")
  spawn munged "${NS[@]}" munged -F --key-file="$D/munge.key" --socket="$D/munge.sock" \
    --pid-file="$D/munged.pid" --seed-file="$D/munge.seed"
  cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$D/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool
SlurmctldPidFile=$D/slurmctld.pid
SlurmdPidFile=$D/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MpiDefault=${SANDBOX_MPI_DEFAULT:-pmi2}
MailProg=/bin/true
ReturnToService=2
KillWait=5
NodeName=$host NodeAddr=127.0.0.1 CPUs=${SANDBOX_CPUS:-16} RealMemory=64000
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
  # Snakemake's jobstep plugin drops SLURM_CONF before it calls srun; these shims put it back.
  for c in srun scontrol squeue scancel; do
    printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(PATH=${PATH//"$D/bin:"/} command -v $c)" >"$D/bin/$c"
    chmod +x "$D/bin/$c"
  done
  await munged munge -n -S "$D/munge.sock"
  spawn slurmctld "${NS[@]}" slurmctld -D
  await slurmctld "${NS[@]}" sinfo
  spawn slurmd "${NS[@]}" slurmd -D -N "$host"
  await "an idle node" node_idle
  trap - EXIT
}

case $cmd in
  start) start ;;
  stop) stop ;;
  exec) enter || { echo "not running in $D" >&2; exit 1; }
    export PATH=$D/bin:$PATH OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=self,vader
    exec "${NS[@]}" "$@" ;;
  *) usage ;;
esac
