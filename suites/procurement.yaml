# The 25 scored benchmarks of milabench v0.0.10, under its names, plans, weights, groups and tags. Their batches,
# precisions and recipes are the defaults of the benchmarks milabench-*. The Score is gpuvet's, and not milabench's.
#   gpuvet run procurement --select vision --exclude multigpu
superbench:
  var:
    # One process on each GPU, all at once: milabench's per_gpu.
    each: &each
      enable: true
      frameworks: [milabench]
      timeout: 600
      modes:
        - {name: local, proc_num: auto}
    # One job on all GPUs of a node: milabench's njobs.
    all: &all
      <<: *each
      modes:
        - {name: torch.distributed, proc_num: auto, node_num: 1}
    # One job on all GPUs of two nodes. More nodes work in pairs.
    two_nodes: &two_nodes
      <<: *each
      where: nodes
      modes:
        - {name: torch.distributed, proc_num: auto, pattern: {type: k-batch, batch: 2}}
    # `torch` is milabench's install_group, which selects as a tag does.
    bert: &bert
      <<: *each
      group: hf
      tags: [torch, nlp, language-modeling, transformer, huggingface, precision-showcase]
    convnext: &convnext
      <<: *each
      group: torchvision
      tags: [torch, vision, classification, convnet, precision-showcase]
    opt: &opt
      <<: *all
      group: opt
      tags: [torch, nlp, language-modeling, transformer, huggingface, llm, multigpu]
    opt_multinode: &opt_multinode
      <<: *two_nodes
      group: opt
      tags: [torch, nlp, language-modeling, transformer, huggingface, llm, multigpu, multinode]
  benchmarks:
    bert-fp32: {<<: *bert, weight: 0}
    bert-tf32: {<<: *bert, weight: 0}
    bert-fp16: {<<: *bert, weight: 0}
    bert-tf32-fp16: {<<: *bert, weight: 3}
    convnext_large-fp32: {<<: *convnext, weight: 0}
    convnext_large-tf32: {<<: *convnext, weight: 0}
    convnext_large-fp16: {<<: *convnext, weight: 0}
    convnext_large-tf32-fp16: {<<: *convnext, weight: 3}
    davit_large: {<<: *each, weight: 1, group: timm, tags: [torch, vision, classification, transformer]}
    davit_large-multi: {<<: *all, weight: 5, group: timm, tags: [torch, vision, classification, transformer, multigpu]}
    dlrm: {<<: *all, weight: 1, tags: [torch, nlp, rl]}
    focalnet: {<<: *each, weight: 2, group: timm, tags: [torch, vision, classification, convnet]}
    opt-1_3b: {<<: *opt, weight: 5}
    opt-1_3b-multinode: {<<: *opt_multinode, weight: 10}
    opt-6_7b: {<<: *opt, weight: 5}
    opt-6_7b-multinode: {<<: *opt_multinode, weight: 10}
    reformer: {<<: *each, weight: 1, group: hf, tags: [torch, nlp, language-modeling, transformer, huggingface]}
    regnet_y_128gf: {<<: *each, weight: 2, group: torchvision, tags: [torch, vision, classification, convnet, resnet, lstm]}
    resnet152: {<<: *each, weight: 1, group: timm, tags: [torch, vision, classification, convnet, resnet]}
    resnet152-multi: {<<: *all, weight: 5, group: timm, tags: [torch, vision, classification, convnet, resnet, multigpu]}
    resnet50: {<<: *each, weight: 1, group: torchvision, tags: [torch, vision, classification, convnet, resnet]}
    stargan: {<<: *each, weight: 1, tags: [torch, vision, gan, resnet]}
    super-slomo: {<<: *each, weight: 1, tags: [torch, vision, video-interpolation, unet, convnet]}
    t5: {<<: *each, weight: 2, group: hf, tags: [torch, nlp, language-modeling, transformer, huggingface]}
    whisper: {<<: *each, weight: 1, group: hf, tags: [torch, audio, huggingface]}
