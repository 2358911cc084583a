#pragma once

/// What passes between gpuvet and a gpuvet-keeper on the socket that joins them.
namespace gpuvet::launch::keeper {

inline constexpr int lifeline_descriptor = 4;

/// To the keeper: send SIGTERM to every descendant. The end of input, however it comes about, means SIGKILL.
inline constexpr char terminate = 'T';

/// `gpuvet-keeper --attached LIFELINE IGNORED PROGRAM...` leaves the program in the caller's process group, with all
/// of its descriptors and with the signals ignored whose bits IGNORED has. The program's end then ends nothing else.
inline constexpr const char* attached = "--attached";
/// To the keeper: end, and leave the descendants running.
inline constexpr char release = 'R';
/// To the keeper: a byte below this is a signal for the program alone.
inline constexpr char signal_limit = 32;

// From the keeper: lines of one of these letters and a number. Its output ends when no descendant is left.
inline constexpr char started = 'P';      ///< The program's process id, which is also its group's.
inline constexpr char not_started = 'E';  ///< The errno.
inline constexpr char ended = 'S';        ///< The wait status.

}  // namespace gpuvet::launch::keeper
