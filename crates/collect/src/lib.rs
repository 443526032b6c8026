//! Internal to Tailspool: follows files, Kubernetes, Docker and OpenShell.
