// How failures travel. InvalidArgument always means the user's input, and becomes exit status 2.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define LR_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status lr_status = (expression); !lr_status.ok()) { \
      return lr_status;                                           \
    }                                                             \
  } while (false)

#define LR_JOIN_INNER(a, b) a##b
#define LR_JOIN(a, b) LR_JOIN_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define LR_ASSIGN_OR_RETURN_INNER(holder, target, expression) \
  auto holder = (expression);                                 \
  if (!holder.ok()) return holder.status();                   \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)
#define LR_ASSIGN_OR_RETURN(target, expression) \
  LR_ASSIGN_OR_RETURN_INNER(LR_JOIN(lr_result_, __COUNTER__), target, expression)
