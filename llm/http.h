// Posts JSON to a provider, and tries again where its SDK would.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace landrace {

struct HttpReply {
  int status = 0;                              // 0 if there was no answer; `body` then says why.
  std::map<std::string, std::string> headers;  // By lower-case name.
  std::string body;
};

// How long to wait before retry number `retries` + 1, or nothing if there is to be none. `jitter`
// goes from 0 to 1.
std::optional<double> RetryDelaySeconds(const HttpReply& reply, int retries, double jitter);

// The last reply, after any retries. `headers` are whole lines, and follow no redirect.
HttpReply PostJson(const std::string& url, const std::vector<std::string>& headers,
                   const std::string& body, int timeout_seconds);

}  // namespace landrace
