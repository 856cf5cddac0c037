// New mount, network, IPC and PID namespaces, with as much of them as the host allows.
#pragma once

#include <sys/types.h>

#include "proto/runner.pb.h"

namespace landrace {

struct NamespacePlan {
  bool namespaces = false;
  bool user = false;  // A user namespace lends the right to make the others.
  bool pid = false;
  bool private_root = false;
  uid_t uid = 0;  // As they are outside.
  gid_t gid = 0;
};

enum class NamespaceStep { kNone, kEnter, kProc, kRoot };

NamespacePlan FirstNamespacePlan(const proto::Confinement& confinement, bool private_root);
// What to try after `failed`. The last plan has no namespaces.
NamespacePlan NextNamespacePlan(NamespacePlan plan, NamespaceStep failed,
                                const proto::Confinement& confinement);
proto::Guards GuardsOf(const NamespacePlan& plan);

// As fork, but the C library is not told, so the child must fork again before it starts a thread.
pid_t ForkIntoNamespaces(const NamespacePlan& plan);
// In that child. Gives the step that failed.
NamespaceStep SetUpNamespaces(const NamespacePlan& plan, const proto::Confinement& confinement);

}  // namespace landrace
