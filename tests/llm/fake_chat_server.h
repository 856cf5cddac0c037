// A fake server on loopback, which answers as a test tells it to.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace httplib {
class Server;
}

namespace landrace {

struct FakeHttpRequest {
  std::string target;
  std::map<std::string, std::string> headers;
  std::string body;
};

struct FakeHttpReply {
  int status = 200;
  std::string body;
  std::map<std::string, std::string> headers;
  enum class End { kWell, kBreaks, kHangs } end = End::kWell;
};

class FakeChatServer {
 public:
  FakeChatServer();
  ~FakeChatServer();

  std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }
  void Answer(const FakeHttpReply& reply);
  void Answer(std::function<FakeHttpReply(const FakeHttpRequest&)> answer);
  std::vector<FakeHttpRequest> requests() const;

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  mutable std::mutex mutex_;
  std::function<FakeHttpReply(const FakeHttpRequest&)> answer_;
  std::vector<FakeHttpRequest> requests_;
  std::thread thread_;
};

}  // namespace landrace
