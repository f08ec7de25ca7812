# shellcheck shell=bash
# Sourced first by a script that needs two hosts: network namespaces with one cable between them.
# The script starts again among processes and mounts of its own, so however it ends, the kernel
# removes the hosts and all that runs on them.

skip() {
  echo "skipped: $*"
  exit 77
}

PATH=$PATH:/usr/sbin:/sbin
if [[ -z ${SPOOL_HOSTS:-} ]]; then
  command -v ip >/dev/null || skip "two hosts need ip, from iproute2"
  [[ $("${MPIEXEC:-mpirun}" --version 2>&1) =~ Open\ MPI\)\ 4|OpenRTE ]] || skip "the flags are those of Open MPI 4"
  apart=(unshare --net --uts --mount --pid --fork --kill-child --mount-proc)
  "${apart[@]}" sh -c 'mount -t tmpfs none /run && ip netns add trial && ip link add type veth' 2>/dev/null ||
    skip "this user may not make network namespaces and a veth pair"
  SPOOL_HOSTS=spool-$$ exec "${apart[@]}" bash "$0" "$@"
fi

first=$SPOOL_HOSTS-first
second=$SPOOL_HOSTS-second

# Leaves the launch agent, which stands in for ssh, in the current folder.
make_hosts() {
  mount -t tmpfs none /run
  mount -t tmpfs none /dev/shm
  local host number=1
  ip netns add "$first"
  ip netns add "$second"
  ip -n "$first" link add cable type veth peer name cable netns "$second"
  for host in "$first" "$second"; do
    ip -n "$host" address add "10.0.0.$((number++))/24" dev cable
    ip -n "$host" link set lo up
    ip -n "$host" link set cable up
  done
  hostname localhost # which needs no name server
  cat >agent <<END
#!/bin/sh
shift
exec ip netns exec $second unshare --uts sh -c "hostname 10.0.0.2; \$*"
END
  chmod +x agent
  export TMPDIR=/run
  on_two_hosts=(ip netns exec "$first" "${MPIEXEC:-mpirun}" --host "10.0.0.1,10.0.0.2" --bind-to none
    --mca plm_rsh_agent "$PWD/agent" --mca pml ob1 --mca btl "tcp,self")
  export on_two_hosts
}
