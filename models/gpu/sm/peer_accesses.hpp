#pragma once

#include <systole/sm/peer_path.hpp>
#include <systole/sm/targets.hpp>

// Accesses to the memory of other GPUs. They go past L1, and their values are worked out as they issue, like any
// others.
namespace systole::sm {

/// When an access to a target that has a peer is answered. Fences wait for one that writes.
Tick time_peer(const Issue& issue, const Target& target, const Access& access, PeerRequest::Kind kind);

/// Times a `multimem` instruction, and calls visit(target, access) for the lanes' places on each GPU, in their order.
void for_each_copy(Issue& issue, const Access& access, PeerRequest::Kind kind,
                   const std::function<void(const Target&, const Access&)>& visit);

/// multimem.ld_reduce.
void load_reduced(Issue& issue, const ptx::Load& action, const Access& access);

}  // namespace systole::sm
