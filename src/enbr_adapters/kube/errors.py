"""What the API server answers when it does not do as asked."""

from typing import Any

from enbr_core.errors import AccessDeniedError, ConflictError, StoreError


class KubeError(StoreError):
    """The API server gave no usable answer."""

    def __init__(self, message: str, status: int = 0, body: Any = None) -> None:
        super().__init__(message)
        #: The HTTP status, or 0 if there was no reply.
        self.status = status
        #: The reply's Status object, if it had one.
        self.body: dict[str, Any] = body if isinstance(body, dict) else {}


class KubeconfigError(KubeError):
    """The kubeconfig cannot be used. The message follows "Cannot load the kubeconfig PATH:"."""


class KubeTooLargeError(KubeError):
    """The reply is larger than its reader has room for."""


class KubeNotFoundError(KubeError):
    """The object, its namespace or its kind does not exist."""


class KubeConflictError(KubeError, ConflictError):
    """The object exists already, has changed, or has a field that another manager owns."""


class KubeForbiddenError(KubeError, AccessDeniedError):
    """RBAC or an admission rule refused. The fields say which rule the caller needs."""

    verb = resource = group = namespace = ""
