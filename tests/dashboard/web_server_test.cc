#include "dashboard/web_server.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>
#include <thread>

namespace landrace {
namespace {

std::unique_ptr<WebServer> StartOnLoopback() {
  const auto source = [](const std::string&, const std::string&) { return std::string("null"); };
  return WebServer::Start({"127.0.0.1:0"}, source).value();
}

class WebClient {
 public:
  explicit WebClient(const WebServer& server) {
    const std::string& url = server.url();
    const sockaddr_in address = {
        AF_INET, htons(std::stoi(url.substr(url.rfind(':') + 1))), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
    EXPECT_TRUE(Send("GET /data/site HTTP/1.1\r\nHost: localhost\r\nSlow: "));
  }
  WebClient(const WebClient&) = delete;
  WebClient& operator=(const WebClient&) = delete;
  ~WebClient() { close(socket_); }

  bool Send(std::string_view text) const {
    return send(socket_, text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text);
  }
  // Ends the request, and gives the start of the answer.
  std::string Finish() const {
    std::array<char, 13> start{};
    if (Send("no\r\n\r\n")) recv(socket_, start.data(), start.size() - 1, MSG_WAITALL);
    return start.data();
  }

 private:
  const int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

TEST(WebServer, HangsUpOnASlowClientAtItsEndAndOnNoOtherServersClient) {
  auto server = StartOnLoopback();
  const auto other = StartOnLoopback();
  std::future<void> ending;
  const WebClient slow(*server);
  // Connections are taken in turn, so the slow one is being read by now.
  EXPECT_EQ(WebClient(*server).Finish(), "HTTP/1.1 200");
  const WebClient bystander(*other);

  ending = std::async(std::launch::async, [&] { server.reset(); });
  int bytes_left = 3000;
  for (; bytes_left > 0 && slow.Send("x"); --bytes_left) {
    bystander.Send("x");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_GT(bytes_left, 0);
  EXPECT_EQ(bystander.Finish(), "HTTP/1.1 200");
}

}  // namespace
}  // namespace landrace
