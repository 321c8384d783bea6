# Builds runc's config.json. The input is the words given to runc_start: OPTION... -- COMMAND...

def bytes:
  capture("^(?<number>[0-9]+)(?<unit>[KMG]?)$")
  // error("'\(.)' is not a size like 64M")
  | (.number | tonumber) * {"": 1, K: 1024, M: 1048576, G: 1073741824}[.unit];

def mount($type; $path; $options):
  .mounts += [{destination: $path, type: $type, source: $type, options: $options}];

# $where is "host", or the path of a namespace to join.
def namespace($type; $where):
  .linux.namespaces |= map(select(.type != $type))
  | if $where == "host" then . else .linux.namespaces += [{type: $type, path: $where}] end;

def flag($name):
  if $name == "--read-only" then .root.readonly = true
  elif $name == "--cgroupfs" then mount("cgroup"; "/sys/fs/cgroup"; ["ro"])
  elif $name == "--cgroupns" then .linux.namespaces += [{type: "cgroup"}]
  elif $name == "--userns" then
    .linux.namespaces += [{type: "user"}]
    | .linux["uidMappings", "gidMappings"] = [{containerID: 0, hostID: $userns_base, size: 65536}]
  else null end;

def option($name; $value):
  ($value | split(":")) as $part
  | if $name == "--cpus" then
    .linux.resources.cpu += {quota: ($value | tonumber * 100000 | round), period: 100000}
  elif $name == "--cpuset" then .linux.resources.cpu.cpus = $value
  elif $name == "--memory" then
    .linux.resources.memory.limit = ($value | bytes)
    # With swap to spill into, a container would outgrow its limit instead of being killed.
    | if $swaps > 0 then .linux.resources.memory.swap = ($value | bytes) else . end
  elif $name == "--pids" then .linux.resources.pids.limit = ($value | tonumber)
  elif $name == "--nofile" then
    .process.rlimits += [$value | tonumber | {type: "RLIMIT_NOFILE", soft: ., hard: .}]
  elif $name == "--user" then
    .process.user = {uid: ($part[0] | tonumber), gid: ($part[-1] | tonumber)}
  elif $name == "--env" then .process.env += [$value]
  elif $name == "--cap" then
    .process.capabilities["bounding", "effective", "permitted"] += ["CAP_" + $value]
  elif $name == "--tmpfs" then mount("tmpfs"; $part[0]; $part[1] // "" | split(","))
  elif $name == "--bind" then
    mount("bind"; $part[1]; ["rbind", $part[2] // "rw"]) | .mounts[-1].source = $part[0]
  elif $name == "--pid" then namespace("pid"; $value)
  elif $name == "--net" then namespace("network"; $value)
  elif $name == "--entrypoint" then .process.args = [$value]
  else error("unknown option \($name)") end;

def apply($words):
  if $words[0] == "--" then .process.args += $words[1:]
  else
    flag($words[0]) as $flagged
    | if $flagged then $flagged | apply($words[1:])
      else option($words[0]; $words[1]) | apply($words[2:]) end
  end;

def spec:
  . as $words
  | {
    ociVersion: "1.0.2",
    hostname: $hostname,
    root: {path: "rootfs"},
    process: {args: ["/workload"], cwd: "/", env: ["PATH=/"], capabilities: {}},
    linux: {
      cgroupsPath: $cgroup,
      namespaces: [{type: ("pid", "network", "ipc", "uts", "mount")}]
    }
  }
  | mount("proc"; "/proc"; [])
  | mount("tmpfs"; "/dev"; ["mode=755", "size=64M"])
  | mount("tmpfs"; "/dev/shm"; ["mode=1777", "size=64M"])
  | mount("sysfs"; "/sys"; ["ro"])
  | option("--cap"; "NET_BIND_SERVICE")
  | apply($words);
