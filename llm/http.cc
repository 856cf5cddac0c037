#include "llm/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <random>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace landrace {
namespace {

size_t KeepBody(char* bytes, size_t /*one*/, size_t count, void* reply) {
  constexpr size_t kLargestBody = size_t{1} << 29;
  std::string& body = static_cast<HttpReply*>(reply)->body;
  body.append(bytes, count);
  return body.size() > kLargestBody ? 0 : count;
}

size_t KeepHeader(char* bytes, size_t /*one*/, size_t count, void* reply) {
  const std::string line(bytes, count);
  if (const size_t colon = line.find(':'); colon != std::string::npos) {
    std::string value = line.substr(colon + 1);
    absl::StripAsciiWhitespace(&value);
    static_cast<HttpReply*>(reply)->headers[absl::AsciiStrToLower(line.substr(0, colon))] = value;
  }
  return count;
}

// A proxy could not reach a server on this machine.
std::string HostsWithoutProxy() {
  const char* listed = std::getenv("no_proxy");
  if (listed == nullptr) listed = std::getenv("NO_PROXY");
  const std::string hosts = listed != nullptr ? listed : "";
  return hosts == "*" ? hosts : "localhost,127.0.0.1,::1," + hosts;
}

HttpReply PostOnce(const std::string& url, const std::vector<std::string>& headers,
                   const std::string& body, int timeout_seconds) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (initialised != CURLE_OK || curl == nullptr) return {.body = "libcurl did not start"};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  for (const std::string& header : headers) curl_slist_append(lines.get(), header.c_str());
  HttpReply reply;
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_NOPROXY, HostsWithoutProxy().c_str());
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, lines.get());
  curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, body.data());
  curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, 5L);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, static_cast<long>(timeout_seconds));
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, KeepBody);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &reply);
  curl_easy_setopt(curl.get(), CURLOPT_HEADERFUNCTION, KeepHeader);
  curl_easy_setopt(curl.get(), CURLOPT_HEADERDATA, &reply);
  if (const CURLcode code = curl_easy_perform(curl.get()); code != CURLE_OK) {
    return {.body = curl_easy_strerror(code)};
  }
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  return reply;
}

std::string HeaderOf(const HttpReply& reply, const std::string& name) {
  const auto header = reply.headers.find(name);
  return header == reply.headers.end() ? "" : header->second;
}

// Waiting does not refill an account.
bool IsOutOfCredit(const HttpReply& reply) {
  const auto says = [&](const char* code) { return reply.body.find(code) != std::string::npos; };
  return reply.status == 429 && (says("insufficient_quota") || says("credit_balance_exhausted") ||
                                 says("_spend_limit_") || says("_usage_limit_exceeded"));
}

std::optional<double> AskedDelay(const HttpReply& reply) {
  double amount = 0;
  if (absl::SimpleAtod(HeaderOf(reply, "retry-after-ms"), &amount)) return amount / 1000;
  const std::string after = HeaderOf(reply, "retry-after");
  if (absl::SimpleAtod(after, &amount)) return amount;
  const std::time_t date = curl_getdate(after.c_str(), nullptr);
  return date > 0 ? std::optional(std::difftime(date, std::time(nullptr))) : std::nullopt;
}

}  // namespace

std::optional<double> RetryDelaySeconds(const HttpReply& reply, int retries, double jitter) {
  constexpr int kMostRetries = 2;
  constexpr double kLongestWait = 120;
  const int status = reply.status;
  const std::string told = HeaderOf(reply, "x-should-retry");
  const bool passing =
      status == 0 || status == 408 || status == 409 || status == 429 || status >= 500;
  if (retries >= kMostRetries || status / 100 == 2 || IsOutOfCredit(reply) || told == "false" ||
      (!passing && told != "true")) {
    return std::nullopt;
  }
  const std::optional<double> asked = AskedDelay(reply);
  if (asked && *asked > kLongestWait) return std::nullopt;
  if (asked && *asked > 0) return asked;
  return std::min(0.5 * std::exp2(retries), 8.0) * (0.75 + 0.25 * jitter);
}

HttpReply PostJson(const std::string& url, const std::vector<std::string>& headers,
                   const std::string& body, int timeout_seconds) {
  std::random_device random;
  for (int retries = 0;; ++retries) {
    HttpReply reply = PostOnce(url, headers, body, timeout_seconds);
    const std::optional<double> delay =
        RetryDelaySeconds(reply, retries, std::uniform_real_distribution<double>()(random));
    if (!delay) return reply;
    std::this_thread::sleep_for(std::chrono::duration<double>(*delay));
  }
}

}  // namespace landrace
