// The host code that queues one launch plan.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "exporters/exported_task.h"
#include "task/status.h"

namespace landrace {

// A tensor or scalar input, as the launcher knows it.
struct CudaVariable {
  enum class Role { kInput, kScalar, kUpdated, kOutput, kScratch };

  std::string name;  // In the task or the kernel file.
  Role role = Role::kInput;
  DType dtype = DType::kF32;
  std::string identifier;
  std::string bytes;        // An expression, which may use the run-time dim.
  std::string description;  // "f32[tokens, 4096]"
};

std::string_view CudaTypeName(DType dtype);

// Any text as // lines, which it cannot end or continue.
std::string AsComment(const std::string& text);

// The launcher's parameter for the run-time dim; empty if there is none.
std::string DimIdentifier(const Task& task);

class CudaLaunches {
 public:
  // Its kernels will be in the namespace `space`.
  CudaLaunches(const ExportedTask& winner, std::string space);

  const ExportedTask& winner() const { return winner_; }
  const std::string& space() const { return space_; }
  // The launcher's parameters in order, then the scratch.
  const std::vector<CudaVariable>& variables() const { return variables_; }
  // An expression.
  const std::string& workspace_bytes() const { return workspace_bytes_; }

  // They check the pointers, queue the work and return.
  absl::StatusOr<std::string> Statements() const;

 private:
  CudaVariable& Declare(const std::string& name, CudaVariable::Role role, DType dtype,
                        const char* prefix);
  void DeclareParameters();
  void DeclareScratch();
  absl::StatusOr<const CudaVariable*> Find(const std::string& name) const;
  std::string Prologue() const;
  absl::StatusOr<std::string> Arguments(const proto::Launch& launch) const;
  std::string Configuration(const proto::Launch& launch) const;
  std::string OptIns(const proto::Launch& launch) const;

  const ExportedTask& winner_;
  std::string space_;
  std::string dim_;
  std::vector<CudaVariable> variables_;
  std::string workspace_bytes_ = "0";
  std::string scratch_pointers_;
};

}  // namespace landrace
