"""rsi as an outside agent of Agents' Last Exam: `class: rsi_ale.deployer.RsiDeployer`."""
