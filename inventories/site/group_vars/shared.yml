# Others work on these machines too.
tunectl_cpus: 8
tunectl_gpus: [3]
