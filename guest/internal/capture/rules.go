package capture

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	table = "cordon"
	// Verdicts, and the attributes of tproxy, which x/sys lacks.
	drop, accept                            = 0, 1
	tproxyFamily, tproxyAddress, tproxyPort = 1, 2, 3
	dnsPort                                 = 53
)

// installRules makes this table:
//
//	prerouting: ip daddr != 127.0.0.0/8 tcp           tproxy to trap4
//	            ip daddr != 127.0.0.0/8 udp dport 53  tproxy to trap4
//	            ip6 daddr != ::1 tcp                  tproxy to trap6
//	output:     the same three are accepted, and all else for such addresses is
//	            dropped, which makes sending it fail with EPERM
func installRules() error {
	outside4 := slices.Concat(meta(unix.NFT_META_NFPROTO), equal(unix.NFPROTO_IPV4), load(unix.NFT_PAYLOAD_NETWORK_HEADER, 16, 1), unequal(127))
	outside6 := slices.Concat(meta(unix.NFT_META_NFPROTO), equal(unix.NFPROTO_IPV6),
		load(unix.NFT_PAYLOAD_NETWORK_HEADER, 24, 16), unequal(netip.IPv6Loopback().AsSlice()...))
	protocol := meta(unix.NFT_META_L4PROTO)
	tcp, other := slices.Concat(protocol, equal(unix.IPPROTO_TCP)), slices.Concat(protocol, unequal(unix.IPPROTO_TCP))
	dns := slices.Concat(protocol, equal(unix.IPPROTO_UDP), load(unix.NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2), equal(0, dnsPort))
	subsystem := []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}
	batch := slices.Concat(
		message(unix.NFNL_MSG_BATCH_BEGIN, 0, subsystem),
		command(unix.NFT_MSG_NEWTABLE, unix.NLM_F_ACK, text(unix.NFTA_TABLE_NAME, table)),
		chain("prerouting", unix.NF_INET_PRE_ROUTING),
		rule("prerouting", outside4, tcp, tproxy(trap4)),
		rule("prerouting", outside4, dns, tproxy(trap4)),
		rule("prerouting", outside6, tcp, tproxy(trap6)),
		chain("output", unix.NF_INET_LOCAL_OUT),
		rule("output", outside4, dns, verdict(accept)),
		rule("output", outside4, other, verdict(drop)),
		rule("output", outside6, other, verdict(drop)),
		message(unix.NFNL_MSG_BATCH_END, 0, subsystem))

	// It stays open: closing it now could wait for the kernel to free the batch, which takes milliseconds.
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_NETFILTER)
	if err == nil {
		_, err = ask(fd, batch)
		// The table's acknowledgement may come before a later command's error.
		if _, later := ask(fd, message(unix.NLMSG_NOOP, unix.NLM_F_ACK)); err == nil {
			err = later
		}
	}
	if err != nil {
		return fmt.Errorf("the kernel's nf_tables and nft_tproxy modules are missing or refused: %w", err)
	}
	return nil
}

func command(kind, flags uint16, attributes ...[]byte) []byte {
	return message(unix.NFNL_SUBSYS_NFTABLES<<8|kind, unix.NLM_F_CREATE|flags, []byte{unix.NFPROTO_INET, unix.NFNETLINK_V0, 0, 0}, slices.Concat(attributes...))
}

func chain(name string, hook uint32) []byte {
	return command(unix.NFT_MSG_NEWCHAIN, 0, text(unix.NFTA_CHAIN_TABLE, table), text(unix.NFTA_CHAIN_NAME, name), text(unix.NFTA_CHAIN_TYPE, "filter"),
		nested(unix.NFTA_CHAIN_HOOK, number(unix.NFTA_HOOK_HOOKNUM, hook), number(unix.NFTA_HOOK_PRIORITY, 0)))
}

func rule(chain string, expressions ...[]byte) []byte {
	return command(unix.NFT_MSG_NEWRULE, unix.NLM_F_APPEND,
		text(unix.NFTA_RULE_TABLE, table), text(unix.NFTA_RULE_CHAIN, chain), nested(unix.NFTA_RULE_EXPRESSIONS, expressions...))
}

func expression(name string, attributes ...[]byte) []byte {
	return nested(unix.NFTA_LIST_ELEM, text(unix.NFTA_EXPR_NAME, name), nested(unix.NFTA_EXPR_DATA, attributes...))
}

func meta(key uint32) []byte {
	return expression("meta", number(unix.NFTA_META_DREG, unix.NFT_REG_1), number(unix.NFTA_META_KEY, key))
}

func load(header, offset, size uint32) []byte {
	return expression("payload", number(unix.NFTA_PAYLOAD_DREG, unix.NFT_REG_1), number(unix.NFTA_PAYLOAD_BASE, header),
		number(unix.NFTA_PAYLOAD_OFFSET, offset), number(unix.NFTA_PAYLOAD_LEN, size))
}

func equal(value ...byte) []byte   { return compare(unix.NFT_CMP_EQ, value) }
func unequal(value ...byte) []byte { return compare(unix.NFT_CMP_NEQ, value) }

func compare(operator uint32, value []byte) []byte {
	return expression("cmp", number(unix.NFTA_CMP_SREG, unix.NFT_REG_1), number(unix.NFTA_CMP_OP, operator),
		nested(unix.NFTA_CMP_DATA, attribute(unix.NFTA_DATA_VALUE, value)))
}

func set(register uint32, data []byte) []byte {
	return expression("immediate", number(unix.NFTA_IMMEDIATE_DREG, register), nested(unix.NFTA_IMMEDIATE_DATA, data))
}

func verdict(code uint32) []byte {
	return set(unix.NFT_REG_VERDICT, nested(unix.NFTA_DATA_VERDICT, number(unix.NFTA_VERDICT_CODE, code)))
}

func tproxy(to netip.AddrPort) []byte {
	family := uint32(unix.NFPROTO_IPV4)
	if to.Addr().Is6() {
		family = unix.NFPROTO_IPV6
	}
	return slices.Concat(
		set(unix.NFT_REG_1, attribute(unix.NFTA_DATA_VALUE, to.Addr().AsSlice())),
		set(unix.NFT_REG_2, attribute(unix.NFTA_DATA_VALUE, binary.BigEndian.AppendUint16(nil, to.Port()))),
		expression("tproxy", number(tproxyFamily, family), number(tproxyAddress, unix.NFT_REG_1), number(tproxyPort, unix.NFT_REG_2)))
}
