// Has Go's crypto/x509 parse and verify a chain, and prints what it reads in the first certificate.
//
//	judge CERTIFICATE [INTERMEDIATE..] ROOT
//
// Each file is PEM or DER. The chain must be good for every usage that the first certificate lists.
package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"log"
	"os"
)

func read(path string) *x509.Certificate {
	der, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	if block, _ := pem.Decode(der); block != nil {
		der = block.Bytes
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		log.Fatalf("%s: %v", path, err)
	}
	return certificate
}

func main() {
	paths := os.Args[1:]
	first, root := read(paths[0]), read(paths[len(paths)-1])
	// Verify takes a root on trust.
	if err := root.CheckSignatureFrom(root); err != nil {
		log.Fatal(err)
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AddCert(root)
	for _, path := range paths[1:] {
		options.Intermediates.AddCert(read(path))
	}
	for _, usage := range append(first.ExtKeyUsage, x509.ExtKeyUsageAny) {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := first.Verify(options); err != nil {
			log.Fatal(err)
		}
	}
	uris := []string{}
	for _, uri := range first.URIs {
		uris = append(uris, uri.String())
	}
	err := json.NewEncoder(os.Stdout).Encode(map[string]any{
		"subject":       first.Subject.String(),
		"dns":           first.DNSNames,
		"emails":        first.EmailAddresses,
		"uris":          uris,
		"knows_key":     first.PublicKey != nil,
		"key_agreement": first.KeyUsage&x509.KeyUsageKeyAgreement != 0,
	})
	if err != nil {
		log.Fatal(err)
	}
}
