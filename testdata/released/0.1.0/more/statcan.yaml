bigCPUns: [batch]
