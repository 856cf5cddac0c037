// Posts JSON to a provider, and tries again where its SDK would.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace landrace {

struct HttpReply {
  int status = 0;                              // 0 if there was no answer; `body` then says why.
  std::map<std::string, std::string> headers;  // By lower-case name.
  std::string body;
};

struct UrlParts {
  std::string origin;  // "https://host:port", with no port unless the URL has one.
  std::string host, path, query;
  bool has_user = false;
  bool loopback = false;
};

// Nothing unless it is an http or https URL.
std::optional<UrlParts> ParseUrl(const std::string& url);

struct HttpPost {
  std::string url;
  std::vector<std::string> headers;  // Whole lines. They follow no redirect.
  std::string body;
  double timeout_seconds = 0;
  int silence_seconds = 0;  // 0 for no limit.
  const std::atomic<bool>* cancelled = nullptr;
  // Takes the body of a 2xx reply as it comes, in place of HttpReply::body. False ends the call.
  std::function<bool(std::string_view)> take;
};

struct HttpAttempt {
  HttpReply reply;
  bool accepted = false;  // It broke after a 2xx status, or timed out after the request had left.
};

HttpAttempt PostOnce(const HttpPost& post);

// Whether the failure is one that a later attempt may not meet.
bool IsPassing(const HttpReply& reply);
// Waiting does not refill an account.
bool IsOutOfCredit(const HttpReply& reply);
// The seconds that the server asks for.
std::optional<double> AskedDelay(const HttpReply& reply);
// The SDKs' wait after `retries` + 1 failures. `jitter` goes from 0 to 1.
double BackOffSeconds(int retries, double jitter);

// How long to wait before retry number `retries` + 1, or nothing if there is to be none. `jitter`
// goes from 0 to 1.
std::optional<double> RetryDelaySeconds(const HttpReply& reply, int retries, double jitter);

// The last reply, after any retries. `headers` are whole lines, and follow no redirect.
HttpReply PostJson(const std::string& url, const std::vector<std::string>& headers,
                   const std::string& body, int timeout_seconds);

}  // namespace landrace
