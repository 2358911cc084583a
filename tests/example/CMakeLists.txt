# The benchmark that docs/extending.md shows, in a worker that is never installed.
gpuvet_worker_sources(example sources)
add_executable(gpuvet-example ${sources})
gpuvet_configure(gpuvet-example gpuvet_sdk)
