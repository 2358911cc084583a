gpuvet_worker(host LINK PkgConfig::hwloc)
