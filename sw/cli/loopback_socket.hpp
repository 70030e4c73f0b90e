#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace systole::cli {

/// One TCP connection, to a port of 127.0.0.1.
class LoopbackSocket {
 public:
  /// Port 0 is any free one. Throws InputError if it cannot listen.
  explicit LoopbackSocket(std::uint16_t port);
  ~LoopbackSocket();

  std::uint16_t port() const;

  /// Waits for the one client, and stops listening.
  void accept();

  /// Nothing once the client has gone. Without `wait`, it is empty if no bytes have come.
  std::optional<std::string> read(bool wait);

  /// A failure shows at the next read.
  void write(std::string_view bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace systole::cli
