import { onBothBackends, openBackend } from "../support/backends.ts";
import { conformance } from "../support/conformance.ts";

onBothBackends((name) => conformance(() => openBackend(name)));
