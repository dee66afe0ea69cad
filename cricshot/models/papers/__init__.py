"""The models of four papers. All but `config` need torch."""
