// The environment variables that a confined process gets.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace landrace {

using Environment = std::map<std::string, std::string>;

// This process's, with the relative paths that drivers read made absolute.
Environment WholeEnvironment();

// Only the settings of drivers and toolkits, and the variables named in LANDRACE_SANDBOX_ENV.
Environment WithoutSecrets(const Environment& environment);

// The parts of a variable of this process that are not empty.
std::vector<std::string> ListIn(const char* variable, char separator = ':');

}  // namespace landrace
