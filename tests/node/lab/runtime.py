"""A runtime handler that gives containers pretend GPUs by the rules of NVIDIA's, and then runs runc.

usage: runtime.py RUNC [RUNC'S ARGUMENTS]

It stands for a node on which every way of asking is switched on. The first of these that asks for anything decides:
CDI annotations, mounts of /dev/null, Swarm's variable, and NVIDIA_VISIBLE_DEVICES.

A test breaks the node by writing one of the names in FAULTS, or `hangs`, to the file `runtime-fault` beside RUNC.
"""
import json
import os
import sys
import time

GPUS = ["0", "1"]
REQUEST_FOLDER = "/var/run/nvidia-container-devices"
FAULTS = {
    "": lambda names: names,
    "ignores-allocations": lambda names: names and ["all"],
    "ignores-void": lambda names: names or ["all"],
    "gives-nothing": lambda names: [],
}


def fault():
    try:
        with open(os.path.join(os.path.dirname(sys.argv[1]), "runtime-fault")) as file:
            return file.read()
    except FileNotFoundError:
        return ""


def requested(spec):
    annotations = spec.get("annotations", {}).items()
    names = [name for key, value in annotations if key.startswith("cdi.k8s.io/") for name in value.split(",")]
    if names:
        return [name.split("=")[-1] for name in names]
    targets = [os.path.normpath(mount["destination"]) for mount in spec["mounts"] if mount.get("source") == "/dev/null"]
    names = [target.removeprefix(REQUEST_FOLDER).strip("/") for target in targets if target.startswith(REQUEST_FOLDER)]
    if names:
        return names
    # The last entry of a name wins.
    env = dict(entry.split("=", 1) for entry in spec["process"].get("env", []))
    value = env.get("DOCKER_RESOURCE_GPU", env.get("NVIDIA_VISIBLE_DEVICES", ""))
    names = [name.strip() for name in value.split(",") if name.strip()]
    return [] if "void" in names else names


def device_files(names):
    """`none` gives the driver's control device and no GPU."""
    if not names:
        return []
    gpus = GPUS if "all" in names else [gpu for gpu in GPUS if gpu in names or f"GPU-{gpu}" in names]
    return [f"/dev/nvidia{suffix}" for suffix in [*gpus, "ctl"]]


arguments = sys.argv[1:]
if "--bundle" in arguments:
    path = os.path.join(arguments[arguments.index("--bundle") + 1], "config.json")
    with open(path) as file:
        spec = json.load(file)
    while fault() == "hangs":
        time.sleep(0.1)
    names = FAULTS[fault()](requested(spec))
    # Each is a copy of /dev/null.
    devices = [{"path": name, "type": "c", "major": 1, "minor": 3} for name in device_files(names)]
    spec["linux"].setdefault("devices", []).extend(devices)
    with open(path, "w") as file:
        json.dump(spec, file)
os.execv(arguments[0], arguments)
