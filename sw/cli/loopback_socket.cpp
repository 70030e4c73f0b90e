#include "loopback_socket.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>
// Asio 1.74 needs <utility> first.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <systole/common/errors.hpp>

namespace systole::cli {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

struct LoopbackSocket::State {
  asio::io_context context;
  Tcp::acceptor acceptor{context};
  Tcp::socket socket{context};
};

LoopbackSocket::LoopbackSocket(std::uint16_t port) : state_(std::make_unique<State>()) {
  try {
    state_->acceptor = Tcp::acceptor(state_->context, {asio::ip::address_v4::loopback(), port});
  } catch (const boost::system::system_error& error) {
    throw InputError(
        fmt::format("cannot listen on 127.0.0.1:{}: {}; port 0 picks a free one", port, error.code().message()));
  }
}

LoopbackSocket::~LoopbackSocket() = default;

std::uint16_t LoopbackSocket::port() const { return state_->acceptor.local_endpoint().port(); }

void LoopbackSocket::accept() {
  state_->acceptor.accept(state_->socket);
  state_->acceptor.close();
  state_->socket.set_option(Tcp::no_delay(true));
}

std::optional<std::string> LoopbackSocket::read(bool wait) {
  std::array<char, 4096> bytes{};
  boost::system::error_code error;
  state_->socket.non_blocking(!wait);
  const std::size_t size = state_->socket.read_some(asio::buffer(bytes), error);
  state_->socket.non_blocking(false);
  if (error && error != asio::error::would_block && error != asio::error::interrupted) {
    return std::nullopt;
  }
  return std::string(bytes.data(), size);
}

void LoopbackSocket::write(std::string_view bytes) {
  boost::system::error_code ignored;
  asio::write(state_->socket, asio::buffer(bytes.data(), bytes.size()), ignored);
}

}  // namespace systole::cli
