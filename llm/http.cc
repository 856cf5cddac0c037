#include "llm/http.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <memory>
#include <random>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace landrace {
namespace {

struct Transfer {
  const HttpPost& post;
  CURL* curl = nullptr;
  HttpReply reply;
  size_t received = 0;
  bool ended_by_taker = false;
};

int StatusOfTransfer(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

size_t KeepBody(char* bytes, size_t /*one*/, size_t count, void* opaque) {
  constexpr size_t kLargestBody = size_t{1} << 29;
  Transfer& transfer = *static_cast<Transfer*>(opaque);
  transfer.received += count;
  if (transfer.post.take && StatusOfTransfer(transfer.curl) / 100 == 2) {
    transfer.ended_by_taker = !transfer.post.take({bytes, count});
  } else {
    transfer.reply.body.append(bytes, count);
  }
  return transfer.ended_by_taker || transfer.received > kLargestBody ? 0 : count;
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

void ConfigureTransfer(Transfer& transfer, curl_slist* headers) {
  const HttpPost& post = transfer.post;
  CURL* const curl = transfer.curl;
  curl_easy_setopt(curl, CURLOPT_URL, post.url.c_str());
  // A proxy could not reach a server on this machine.
  if (const auto url = ParseUrl(post.url); url && url->loopback) {
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, post.body.data());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(post.body.size()));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 5L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::lround(std::ceil(post.timeout_seconds * 1000)));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(post.silence_seconds));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, KeepBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, KeepHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer.reply);
}

// Unlike curl_easy_perform, it sees a cancellation within a tenth of a second.
CURLcode PerformTransfer(CURL* curl, const std::atomic<bool>* cancelled) {
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi(curl_multi_init(), curl_multi_cleanup);
  if (curl_multi_add_handle(multi.get(), curl) != CURLM_OK) return CURLE_FAILED_INIT;
  int running = 1;
  while (curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0 &&
         (cancelled == nullptr || !*cancelled)) {
    curl_multi_poll(multi.get(), nullptr, 0, 100, nullptr);
  }
  const CURLMsg* const done = curl_multi_info_read(multi.get(), &running);
  const CURLcode code = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi.get(), curl);
  return code;
}

std::string HeaderOf(const HttpReply& reply, const std::string& name) {
  const auto header = reply.headers.find(name);
  return header == reply.headers.end() ? "" : header->second;
}

bool IsThisMachine(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) != 1)
    return host == "localhost" || host == "[::1]";
  return ntohl(address.s_addr) >> 24 == 127 || address.s_addr == 0;
}

}  // namespace

std::optional<UrlParts> ParseUrl(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (url.find('\0') != std::string::npos ||
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) {
    return std::nullopt;
  }
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, 0);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  const std::string host = absl::AsciiStrToLower(part(CURLUPART_HOST));
  const std::string port = part(CURLUPART_PORT);
  return UrlParts{.origin = scheme + "://" + host + (port.empty() ? "" : ":" + port),
                  .host = host,
                  .path = part(CURLUPART_PATH),
                  .query = part(CURLUPART_QUERY),
                  .has_user = !(part(CURLUPART_USER) + part(CURLUPART_PASSWORD)).empty(),
                  .loopback = IsThisMachine(host)};
}

HttpAttempt PostOnce(const HttpPost& post) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (initialised != CURLE_OK || curl == nullptr) return {{.body = "libcurl did not start"}};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  curl_slist_append(lines.get(), "Expect:");
  for (const std::string& header : post.headers) curl_slist_append(lines.get(), header.c_str());
  Transfer transfer{.post = post, .curl = curl.get()};
  ConfigureTransfer(transfer, lines.get());
  const CURLcode code = PerformTransfer(curl.get(), post.cancelled);
  transfer.reply.status = StatusOfTransfer(curl.get());
  if (code == CURLE_OK || transfer.ended_by_taker) return {std::move(transfer.reply)};
  curl_off_t uploaded = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_SIZE_UPLOAD_T, &uploaded);
  return {{.body = curl_easy_strerror(code)},
          transfer.reply.status / 100 == 2 || (code == CURLE_OPERATION_TIMEDOUT && uploaded > 0)};
}

bool IsOutOfCredit(const HttpReply& reply) {
  const auto says = [&](const char* code) { return reply.body.find(code) != std::string::npos; };
  return reply.status == 429 && (says("insufficient_quota") || says("credit_balance_exhausted") ||
                                 says("_spend_limit_") || says("_usage_limit_exceeded"));
}

bool IsPassing(const HttpReply& reply) {
  const int status = reply.status;
  const std::string told = HeaderOf(reply, "x-should-retry");
  if (status / 100 == 2 || IsOutOfCredit(reply) || told == "false") return false;
  return told == "true" || status == 0 || status == 408 || status == 409 || status == 429 ||
         status >= 500;
}

std::optional<double> AskedDelay(const HttpReply& reply) {
  double amount = 0;
  if (absl::SimpleAtod(HeaderOf(reply, "retry-after-ms"), &amount)) return amount / 1000;
  const std::string after = HeaderOf(reply, "retry-after");
  if (absl::SimpleAtod(after, &amount)) return amount;
  const std::time_t date = curl_getdate(after.c_str(), nullptr);
  return date > 0 ? std::optional(std::difftime(date, std::time(nullptr))) : std::nullopt;
}

double BackOffSeconds(int retries, double jitter) {
  return std::min(0.5 * std::exp2(retries), 8.0) * (0.75 + 0.25 * jitter);
}

std::optional<double> RetryDelaySeconds(const HttpReply& reply, int retries, double jitter) {
  constexpr int kMostRetries = 2;
  constexpr double kLongestWait = 120;
  if (retries >= kMostRetries || !IsPassing(reply)) return std::nullopt;
  const std::optional<double> asked = AskedDelay(reply);
  if (asked && *asked > kLongestWait) return std::nullopt;
  if (asked && *asked > 0) return asked;
  return BackOffSeconds(retries, jitter);
}

HttpReply PostJson(const std::string& url, const std::vector<std::string>& headers,
                   const std::string& body, int timeout_seconds) {
  std::random_device random;
  const HttpPost post{url, headers, body, static_cast<double>(timeout_seconds)};
  for (int retries = 0;; ++retries) {
    HttpReply reply = PostOnce(post).reply;
    const std::optional<double> delay =
        RetryDelaySeconds(reply, retries, std::uniform_real_distribution<double>()(random));
    if (!delay) return reply;
    std::this_thread::sleep_for(std::chrono::duration<double>(*delay));
  }
}

}  // namespace landrace
