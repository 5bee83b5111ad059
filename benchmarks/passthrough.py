"""The floor: the Python SDK's own server, returning desired state as it came."""

import sys

from crossplane.function import logging, response, runtime
from crossplane.function.proto.v1 import run_function_pb2_grpc as grpcv1


class PassThrough(grpcv1.FunctionRunnerService):
    async def RunFunction(self, req, _):  # noqa: N802
        return response.to(req)


if __name__ == "__main__":
    logging.configure(level=logging.Level.INFO)
    runtime.serve(PassThrough(), sys.argv[1], creds=None, insecure=True)
