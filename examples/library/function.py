"""A composition function that protects its own resources, with no further pipeline step."""

import grpc
from crossplane.function import resource, response
from crossplane.function.proto.v1 import run_function_pb2 as fnv1
from crossplane.function.proto.v1 import run_function_pb2_grpc as grpcv1

from enbr_function import protect


class FunctionRunner(grpcv1.FunctionRunnerService):
    """Composes a VPC. The store and the cluster id come from ENBR_STORE and CLUSTER_ID."""

    async def RunFunction(  # noqa: N802
        self, req: fnv1.RunFunctionRequest, _: grpc.aio.ServicerContext
    ) -> fnv1.RunFunctionResponse:
        rsp = response.to(req)
        vpc = {
            "apiVersion": "ec2.aws.upbound.io/v1beta1",
            "kind": "VPC",
            "spec": {"forProvider": {"region": "eu-west-1", "cidrBlock": "10.0.0.0/16"}},
        }
        resource.update(rsp.desired.resources["vpc"], vpc)
        await protect(req, rsp, {"enabled": True, "backupScope": "all"})
        return rsp
