// Which requests the dashboard answers.
#pragma once

#include <set>
#include <string>

#include "coordinator/server.h"

namespace landrace {

enum class Admission { kAdmitted, kForeignHost, kNeedsToken, kNotARead };

class Gate {
 public:
  explicit Gate(const Listening& listening);

  // The last two are the values of those headers.
  Admission Admit(const std::string& method, const std::string& host,
                  const std::string& authorization) const;

 private:
  bool IsOwnHost(const std::string& header) const;
  bool HasToken(const std::string& authorization) const;

  std::set<std::string> names_;  // Beside those of loopback.
  std::string token_;
};

}  // namespace landrace
