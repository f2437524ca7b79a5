#!/usr/bin/env bash
# slurm.sh COMMAND ...
# Runs the command beside a private SLURM cluster. Start it through apart.sh, which ends the daemons.
# The nodes are all on this machine. They claim more than it has, and nothing enforces a grant.
set -euo pipefail
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
chmod 755 "$home"
export SLURM_CONF=$home/slurm.conf

cat >"$SLURM_CONF" <<END
ClusterName=dryas
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmctldPidFile=$home/slurmctld.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdSpoolDir=$home/%n
SlurmdPidFile=$home/%n.pid
SlurmdLogFile=$home/%n.log
TmpFS=$home/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
DefMemPerCPU=100
MpiDefault=pmix
MessageTimeout=60
NodeName=node[1-16] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-17016] CPUs=32 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES MaxTime=3
END

mungekey --create --keyfile "$home/munge.key"
munged --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
  --pid-file "$home/munged.pid" --log-file "$home/munged.log" --seed-file "$home/munged.seed"
slurmctld
for node in node{1..16}; do
  mkdir "$home/$node"
  slurmd -N "$node"
done

for _ in {1..120}; do
  if [[ $(sinfo --noheader --format '%t %D') == "idle 16" ]]; then
    "$@"
    exit
  fi
  sleep 0.5
done
tail "$home"/slurmctld.log "$home"/node1.log >&2
echo "$0: the nodes did not come up" >&2
exit 1
