"""A device plugin with two nvidia.com/gpu. Like NVIDIA's, it hands them over in NVIDIA_VISIBLE_DEVICES.

Its few messages hold only short strings and other messages, so they are encoded here and need no compiler.
"""
import os
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

FOLDER = "/var/lib/kubelet/device-plugins/"


def field(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def contents(message):
    while message:
        end = 2 + message[1]
        yield message[2:end]
        message = message[end:]


def list_and_watch(_, context):
    yield b"".join(field(1, field(1, b"GPU-%d" % index) + field(2, b"Healthy")) for index in range(2))
    while context.is_active():
        time.sleep(1)


def allocate(request, _):
    allocations = [b",".join(sorted(contents(container))) for container in contents(request)]
    return b"".join(field(1, field(1, field(1, b"NVIDIA_VISIBLE_DEVICES") + field(2, ids))) for ids in allocations)


methods = {
    "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
    "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
    "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
}
server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)])
# The kubelet empties the folder when it starts.
while not os.path.exists(FOLDER + "kubelet.sock"):
    time.sleep(0.1)
server.add_insecure_port("unix://" + FOLDER + "gpu.sock")
server.start()
kubelet = grpc.insecure_channel("unix://" + FOLDER + "kubelet.sock", [("grpc.default_authority", "localhost")])
registration = field(1, b"v1beta1") + field(2, b"gpu.sock") + field(3, b"nvidia.com/gpu")
kubelet.unary_unary("/v1beta1.Registration/Register")(registration, wait_for_ready=True)
server.wait_for_termination()
