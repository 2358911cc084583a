# shellcheck shell=bash
# Chooses the CUDA toolkit to build with.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# shellcheck disable=SC2034 # for the scripts that source this file
{
  nvml_wheel=nvidia-nvml-dev==13.0.87
  cuda_wheels=(nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-runtime==13.0.96
    nvidia-cuda-cccl==13.0.85 nvidia-cublas==13.1.0.3)
  torch_wheels=(torch==2.11.0)
}

# The NVIDIA driver's major version, or nothing on a machine without one.
driver_version() {
  local file=${GPUVET_SYSROOT:-}/proc/driver/nvidia/version text
  # WSL and some sandboxes have a driver but not its file. nvidia-smi comes second because a sick GPU can hang it.
  text=$(head -n 1 "$file" 2>/dev/null || timeout -s KILL 10 nvidia-smi --query-gpu=driver_version --format=csv 2>/dev/null) ||
    return 0
  if [[ $text =~ [[:space:]]([0-9]{3,})\.[0-9]+ ]]; then echo "${BASH_REMATCH[1]}"; fi
}

# driver_runs CUDA_MAJOR DRIVER: by the table of minor version compatibility in CUDA's release notes. Without a
# driver the programs are for another machine, so any toolkit will do.
driver_runs() {
  [[ -z $2 ]] || (($2 >= ($1 >= 13 ? 580 : 525)))
}

# toolkit_has NVCC HEADER: also fails if nvcc refuses this machine's C++ compiler.
toolkit_has() {
  "$1" -M -x cu -include "$2" /dev/null >/dev/null 2>&1
}

# toolkit_fault NVCC DRIVER NEEDS_13: why it cannot be used, or nothing.
toolkit_fault() {
  if [[ ! $("$1" --version 2>&1) =~ release\ ([0-9]+)\.([0-9]+) ]]; then
    echo "it does not run"
    return
  fi
  local major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]}
  if ((major * 100 + minor < 1204)); then
    echo "CUDA $major.$minor is older than 12.4"
  elif $3 && ((major != 13)); then
    echo "LibTorch needs CUDA 13"
  elif ! driver_runs "$major" "$2"; then
    echo "driver $2 cannot run what CUDA $major.$minor builds"
  elif ! toolkit_has "$1" cublasLt.h; then
    echo "it lacks cuBLAS or refuses this machine's C++ compiler"
  fi
}

system_compilers() {
  local nvcc
  for nvcc in "$(command -v nvcc)" "${CUDA_HOME:+$CUDA_HOME/bin/nvcc}" "${GPUVET_SYSROOT:-}"/usr/local/cuda{,-*}/bin/nvcc; do
    if [[ -x $nvcc ]]; then readlink -f "$nvcc"; fi
  done | awk '!seen[$0]++'
}

# builds_torch TOOLKIT: as choose_toolkit prints it.
builds_torch() {
  [[ $1 == wheels || ($1 != off && $("$1" --version 2>&1) == *"release 13."*) ]]
}

# choose_toolkit [FOR_TORCH]: prints the path of an nvcc, "wheels" or "off". When it is "off" unasked, says why and what
# to do. With `true`, it takes CUDA 13 wherever that can run.
choose_toolkit() {
  case ${GPUVET_CUDA:-auto} in
    auto) ;;
    wheels | off) echo "$GPUVET_CUDA" && return ;;
    *)
      [[ -x $GPUVET_CUDA/bin/nvcc ]] ||
        die "GPUVET_CUDA is '$GPUVET_CUDA', but must be auto, wheels, off or a folder that holds bin/nvcc"
      readlink -f "$GPUVET_CUDA/bin/nvcc" && return
      ;;
  esac

  local driver nvcc fault faults=() needs_13=false
  driver=$(driver_version)
  if ${1:-false} && driver_runs 13 "$driver"; then needs_13=true; fi
  while IFS= read -r nvcc; do
    fault=$(toolkit_fault "$nvcc" "$driver" "$needs_13" </dev/null)
    [[ $fault ]] || { echo "$nvcc" && return; }
    faults+=("not using $nvcc: $fault")
  done < <(system_compilers)
  if [[ $driver || -d $deps/cuda || $needs_13 == true ]] && driver_runs 13 "$driver"; then
    echo wheels && return
  fi

  for fault in "${faults[@]}"; do say "$fault"; done
  if [[ -z $driver ]]; then
    # Nothing is amiss on a machine without a GPU, so once is enough.
    [[ -f $build/build.ninja ]] ||
      say "no NVIDIA driver and no usable CUDA toolkit: building without the GPU workers (GPUVET_CUDA=wheels adds them)"
  elif driver_runs 12 "$driver"; then
    say "building without the GPU workers, so no GPU can be measured: driver $driver needs a CUDA 12 toolkit, and only
  CUDA 13 can be fetched with pip. Update the driver to 580 or later, or install CUDA 12.4 to 12.9 and run this again.
  From NVIDIA's apt repository: apt-get install cuda-nvcc-12-8 cuda-cudart-dev-12-8 libcublas-dev-12-8"
  else
    say "building without the GPU workers, so no GPU can be measured: driver $driver is too old. Update it to 580 or later."
  fi
  echo off
}

# The AMD GPUs to build the hip worker for, as "gfx90a;gfx942": GPUVET_HIP_TARGETS, or else those of a machine without
# NVIDIA's driver that its hipcc can compile for.
choose_hip_targets() {
  [[ -z ${GPUVET_HIP_TARGETS:-} ]] || { echo "$GPUVET_HIP_TARGETS" && return; }
  local nodes=${GPUVET_SYSROOT:-}/sys/class/kfd/kfd/topology/nodes hipcc found target targets=""
  [[ -d $nodes && -z $(driver_version) ]] || return 0
  hipcc=$(PATH=${ROCM_PATH:-/opt/rocm}/bin:$PATH command -v hipcc) || return 0
  # 90010 is gfx90a. The file of a GPU that a cgroup withholds cannot be read.
  mapfile -t found < <(cat "$nodes"/*/properties 2>/dev/null | awk '$1 == "gfx_target_version" && $2 > 0 && !seen[$2]++ {
    printf "gfx%d%x%x\n", $2 / 10000, $2 / 100 % 100, $2 % 100 }')
  for target in "${found[@]}"; do
    if "$hipcc" "--offload-arch=$target" -fsyntax-only -x hip /dev/null >/dev/null 2>&1; then
      targets+=${targets:+;}$target
    else
      say "not building the hip worker for $target, which $hipcc cannot compile for; install a newer ROCm"
    fi
  done
  echo "$targets"
}
