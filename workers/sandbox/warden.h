// Each child of a worker is three processes:
//
//   the warden   stays outside, enforces the caps, and cleans up when the worker lets go or dies;
//   the keeper   is the first process in the new namespaces, which could not take a fatal signal;
//   the inmate   is the runner or a tool, under Landlock and seccomp.
#pragma once

namespace landrace {

// After a proto::Confinement, the worker sends only these.
constexpr char kWardenPause = 'p';
constexpr char kWardenResume = 'r';

// Makes this process, which must have one thread, the warden of what kWardenSocket asks for. It
// returns only in the inmate, and only if there is no command.
void ConfineUnderWarden();

}  // namespace landrace
