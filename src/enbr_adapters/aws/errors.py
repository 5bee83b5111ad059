"""The errors of AWS and its libraries, as ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import NoCredentialsError, NoRegionError

from enbr_core.errors import AccessDeniedError, ConflictError, EnbrError, StoreError

_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
#: Not `AccessDeniedError`, which callers may take as leave to go on without the call.
BAD_KEYS = {
    *("ExpiredToken", "ExpiredTokenException", "IncompleteSignatureException"),
    *("InvalidAccessKeyId", "InvalidClientTokenId", "InvalidSignatureException"),
    *("SignatureDoesNotMatch", "UnrecognizedClientException"),
}
_THROTTLED = {
    *("ProvisionedThroughputExceededException", "RequestLimitExceeded"),
    *("ThrottledException", "Throttling", "ThrottlingException"),
}
_MISSING = {"NoSuchBucket", "NotFoundException", "ResourceNotFoundException"}


@contextmanager
def aws_errors(action: str, target: str) -> Iterator[None]:
    """Raise a failure of `action` (as IAM names it) on `target` (in words) as a `StoreError`.

    The library's error is the `__cause__`, unless it may quote the request's credentials.
    """
    try:
        yield
    except EnbrError:
        raise
    except Exception as error:  # noqa: BLE001 (botocore lets aiohttp's and parsers' errors through)
        cause = None if error_code(error) in BAD_KEYS else error
        raise _translate(error, action, target) from cause


def error_code(error: BaseException | None) -> str:
    """Return the code with which AWS refused a call, or "" for any other error."""
    response = getattr(error, "response", None)
    return str(response.get("Error", {}).get("Code") or "") if isinstance(response, dict) else ""


def _translate(error: Exception, action: str, target: str) -> StoreError:
    code, failed = error_code(error), f"{action} on {target} failed"
    # The default chain calls STS on the way, and a refusal there says nothing about `action`.
    if getattr(error, "operation_name", "").startswith("AssumeRole"):
        return StoreError(
            f"{failed}: the role cannot be assumed ({code}). Check that its trust policy names "
            "the caller. In a pod, that is the pod's ServiceAccount."
        )
    if code in _DENIED:
        return AccessDeniedError(f"{failed}: access is denied. Allow {action} in the IAM policy.")
    if code == "ConditionalCheckFailedException":
        return ConflictError(f"{failed}: the item changed since it was read. Try again.")
    return StoreError(f"{failed}: {_explain(error, code)}.")


def _explain(error: Exception, code: str) -> str:
    if code in BAD_KEYS:
        return f"AWS rejects the credentials ({code}). Renew them, and check the clock"
    if code in _THROTTLED:
        return f"AWS is throttling calls ({code}). Try again, or raise the capacity or quota"
    if code in _MISSING:
        return "it does not exist. Check the name, region and account, or create it"
    if isinstance(error, NoCredentialsError):
        return (
            "there are no credentials. Log in to AWS or, in a pod, give its ServiceAccount a role"
        )
    if isinstance(error, NoRegionError):
        return "no region is set. Add ?region=REGION to the store URL, or set AWS_REGION"
    detail = " ".join(str(error).split()).rstrip(".")[:300] or type(error).__name__
    if "key element" in detail:
        return f"{detail}. The table needs the string keys cluster_id and composition_key"
    return f"{detail}. Check the AWS settings{'' if code else ' and the network'}, and try again"
