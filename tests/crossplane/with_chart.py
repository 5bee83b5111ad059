"""A control plane on which the chart is installed, and whose Compositions have no enbr step."""

from collections.abc import Sequence

from enbr_core.testing.simulator.api import Ref
from tests.crossplane import manifests, server
from tests.crossplane.control_plane import ControlPlane
from tests.packaging.chart import NAMESPACE
from tests.packaging.release import Release
from tests.support.function import run_function
from tests.support.processes import wait_until
from tests.webhook.deployment import crossplanes_roles, make_admin


class ChartPlane(ControlPlane):
    """It starts without enbr, and so does a rebuilt one. `install` and `start_function` add it."""

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.release = Release(self.kube, self.folder, self.store, "--role-seconds=2")

    def install(self) -> None:
        """Install the chart, and start the webhook. The Function is not healthy yet."""
        groups = {
            crd["group"] for crd in self._crds if "managed" in crd["names"].get("categories", ())
        }
        server.put(self.kube, *crossplanes_roles(sorted(groups)))
        server.put(self.kube, manifests.function("enbr"))  # Paused, so that no package is pulled.
        self.release.install()
        self._running.callback(self.release.webhook.stop)
        self.release.start_webhook()

    def start_function(self) -> None:
        """Do what Crossplane's package manager would do for the chart's Function."""
        flags = (
            f"--tls-certs-dir={self.certs.server}",
            f"--config-dir={self.release.webhook.config_dir}",
            f"--sealing-keys-dir={self.release.keys_dir}",
        )
        kubeconfig = self.kube.kubeconfig_for(NAMESPACE, "enbr-function")
        env = {"ENBR_STORE": self.store, "KUBECONFIG": kubeconfig}
        self.server = self._running.enter_context(run_function(*flags, env=env))
        self._running.callback(self._keep_log, self.server)
        server.add_revision(self.kube, "enbr", self.server.port)
        self.release.set_function_health("True")

    def activate(self, *flags: str) -> None:
        done = self.enbr("activate", "--yes", *flags)
        assert done.returncode == 0, done.stdout + done.stderr

    def wait_safe(self) -> None:
        try:
            wait_until(lambda: self.enbr("status").returncode == 0, "a safe status", 120)
        except TimeoutError as error:
            error.add_note(self.enbr("status").stdout)
            raise

    def names(self) -> set[Ref]:
        """The name of every claim, XR and managed resource."""
        return set(map(Ref.of, self.objects()))

    def _run(self, name: str, command: Sequence[str], ready=lambda: True) -> None:
        """The webhook knows Crossplane and a provider by their ServiceAccounts."""
        if name == "crossplane" or name.startswith("provider"):
            command = ["env", f"KUBECONFIG={make_admin(self.kube, name)}", *command]
        super()._run(name, command, ready)
