"""Random models under `assume constant rates`, against members that are evaluated one by one."""
