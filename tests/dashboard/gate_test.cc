#include "dashboard/gate.h"

#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "dashboard/web_server.h"

namespace landrace {
namespace {

TEST(Gate, OnLoopbackOnlyLoopbackNamesPassAtAnyPort) {
  const Gate gate({.address = "127.0.0.1:8080"});
  for (const char* host : {"127.0.0.1:8080", "localhost:9000", "LOCALHOST", "[::1]:80", "[::1]"}) {
    EXPECT_EQ(gate.Admit("GET", host, ""), Admission::kAdmitted) << host;
  }
  for (const char* host : {"", "site.test:8080", "localhost.site.test", "127.0.0.1.site.test:8080",
                           "localhost:80@site.test", "0.0.0.0:8080"}) {
    EXPECT_EQ(gate.Admit("GET", host, ""), Admission::kForeignHost) << host;
  }
}

TEST(Gate, BeyondLoopbackTheMachinesNamesPassWithTheTokenAndNoOtherDoes) {
  const Gate gate({.address = "0.0.0.0:8080", .token = "se:cret", .advertised = "Head.test"});
  for (const std::string& host : {HostName() + ":8080", std::string("head.test:8080")}) {
    EXPECT_EQ(gate.Admit("GET", host, "Bearer se:cret"), Admission::kAdmitted) << host;
    EXPECT_EQ(gate.Admit("GET", host, "Basic " + absl::Base64Escape("anyone:se:cret")),
              Admission::kAdmitted);
  }
  EXPECT_EQ(gate.Admit("GET", "site.test:8080", "Bearer se:cret"), Admission::kForeignHost);
  for (const char* authorization : {"", "Bearer", "Bearer ", "Bearer se:cre", "Bearer se:crets",
                                    "se:cret", "Basic se:cret", "Basic Og=="}) {
    EXPECT_EQ(gate.Admit("GET", "localhost", authorization), Admission::kNeedsToken)
        << authorization;
  }
}

TEST(Gate, NothingButAReadPasses) {
  const Gate gate({.address = "localhost:0"});
  EXPECT_EQ(gate.Admit("HEAD", "localhost", ""), Admission::kAdmitted);
  for (const char* method : {"POST", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT"}) {
    EXPECT_EQ(gate.Admit(method, "localhost", ""), Admission::kNotARead) << method;
  }
}

TEST(WebServer, NeverListensBeyondLoopbackWithoutAToken) {
  EXPECT_EQ(WebServer::Start({.address = "0.0.0.0:0"}, nullptr).status().message(),
            "a dashboard beyond loopback needs a token");
}

}  // namespace
}  // namespace landrace
