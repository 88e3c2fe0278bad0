import { openKubernetes } from "../../sandbox/kubernetes/backend.ts";
import { conformance } from "../support/conformance.ts";
import { folderWith } from "../support/folders.ts";
import { namespaceFor, onCluster } from "./cluster.ts";

onCluster(() => {
  let namespace = null;
  conformance(() => {
    namespace ??= namespaceFor();
    const workspace = folderWith({ kubeconfig: namespace.kubeconfig });
    return openKubernetes({ workspace, variables: { KUBECONFIG: `${workspace}/kubeconfig` }, acceptOpenNetwork: true });
  });
});
