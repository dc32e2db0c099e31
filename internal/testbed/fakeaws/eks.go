package fakeaws

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

const globalHost = "sts.amazonaws.com"

// Cluster is what DescribeCluster tells.
type Cluster struct {
	// Status is such as CREATING or ACTIVE. With none, the cluster is not found.
	Status string
	// Server and CA, which is PEM, are withheld during CREATING.
	Server, CA string
	// Account is by default [Account]. Only its own identities find the cluster.
	Account string
	// Forbidden withholds the permission to describe it.
	Forbidden bool
}

// SetCluster creates or changes a cluster.
func (s *Server) SetCluster(region, name string, cluster Cluster) {
	defer s.lock()()
	s.clusters[cmp.Or(cluster.Account, Account)+"/"+region+"/"+name] = cluster
}

func (s *Server) serveCluster(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	signer, region, refused := s.authenticate(r, nil, "eks")
	account := cmp.Or(strings.Split(signer.ARN+"::::", ":")[4], Account)
	cluster := s.clusters[account+"/"+region+"/"+name]
	switch {
	case refused != nil:
		refuseJSON(w, refused)
	case !strings.Contains(r.Host, "eks") && !strings.HasPrefix(r.Host, "127.0.0.1:"):
		w.WriteHeader(http.StatusMisdirectedRequest)
	case cluster.Forbidden:
		refuseJSON(w, forbid("AccessDeniedException", "User: "+signer.ARN+" is not authorized to perform: eks:DescribeCluster"))
	case cluster.Status == "":
		refuseJSON(w, &refusal{http.StatusNotFound, "ResourceNotFoundException", "No cluster found for name: " + name + "."})
	default:
		described := fakecloud.Object{"name": name, "arn": "arn:aws:eks:" + region + ":" + account + ":cluster/" + name, "status": cluster.Status}
		described["createdAt"] = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC).Unix() // the aws provider relies on it
		maps.Copy(described, s.created[account+"/"+region+"/"+name])
		if cluster.Status != "CREATING" {
			described["endpoint"] = cluster.Server
			described["certificateAuthority"] = fakecloud.Object{"data": []byte(cluster.CA)}
		}
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"cluster": described})
	}
}

// DenyRegion does what a service control policy does.
func (s *Server) DenyRegion(account, region string) {
	defer s.lock()()
	s.denied = append(s.denied, account+"/"+region+"/")
}

// enabledRegion matches the 17 that every account has. No account has opted in to another.
var enabledRegion = regexp.MustCompile(`^(us-(east|west)-[12]|eu-west-[123]|ap-northeast-[123]|ap-southeast-[12]|(ap-south|ca-central|eu-central|eu-north|sa-east)-1)$`)

func (s *Server) serveClusters(w http.ResponseWriter, r *http.Request) {
	signer, region, refused := s.authenticate(r, nil, "eks")
	prefix := cmp.Or(strings.Split(signer.ARN+"::::", ":")[4], Account) + "/" + region + "/"
	switch {
	case refused != nil:
		refuseJSON(w, refused)
	case !enabledRegion.MatchString(region):
		refuseJSON(w, forbid("UnrecognizedClientException", "The security token included in the request is invalid"))
	case slices.Contains(s.denied, prefix):
		refuseJSON(w, forbid("AccessDeniedException", "User: "+signer.ARN+" is not authorized to perform: eks:ListClusters"))
	default:
		var names []string
		for _, key := range slices.Sorted(maps.Keys(s.clusters)) {
			if name, ok := strings.CutPrefix(key, prefix); ok && s.clusters[key].Status != "" {
				names = append(names, name)
			}
		}
		replyPage(w, "clusters", names, r.FormValue("nextToken"), s.pageSize)
	}
}

func refuseJSON(w http.ResponseWriter, refused *refusal) {
	w.Header().Set("X-Amzn-Errortype", refused.code)
	fakecloud.Reply(w, refused.status, fakecloud.Object{"message": refused.message})
}

// Webhook returns the URL of the named cluster's TokenReview webhook. A user's
// name is their [Principal].
func (s *Server) Webhook(cluster string) string { return s.URL + "/review/" + cluster }

func (s *Server) serveReview(w http.ResponseWriter, r *http.Request) {
	fakecloud.ReviewToken(w, r, func(token string) (string, error) {
		signer, err := s.verify(token, "aws", r.PathValue("cluster"))
		return Principal(signer.ARN), err
	})
}

// Signer is who made a token.
type Signer struct {
	ARN string
	// Host is that of the STS endpoint in the token.
	Host string
	// Expires is the end of the session, or zero for a user.
	Expires time.Time
}

// Verify checks a token as a cluster in the partition, such as aws, does.
func (s *Server) Verify(token, partition, cluster string) (Signer, error) {
	defer s.lock()()
	return s.verify(token, partition, cluster)
}

func (s *Server) verify(token, partition, cluster string) (Signer, error) {
	address, err := TokenURL(token)
	if err != nil {
		return Signer{}, err
	}
	if address.Scheme != "https" || address.Path != "/" || partitionOf(address.Host) != partition {
		return Signer{}, errors.New("not an STS endpoint of the partition")
	}
	allowed := strings.Fields("action version x-amz-algorithm x-amz-credential x-amz-date x-amz-expires x-amz-security-token x-amz-signature x-amz-signedheaders")
	query := url.Values{}
	for name, values := range address.Query() {
		name = strings.ToLower(name)
		if !slices.Contains(allowed, name) || len(values) != 1 || query.Has(name) {
			return Signer{}, errors.New("unexpected or repeated parameter " + name)
		}
		query[name] = values
	}
	if query.Get("action") != "GetCallerIdentity" || !slices.Contains(strings.Split(query.Get("x-amz-signedheaders"), ";"), "x-k8s-aws-id") {
		return Signer{}, errors.New("not a GetCallerIdentity that is bound to a cluster")
	}
	if seconds, err := strconv.Atoi(query.Get("x-amz-expires")); err != nil || seconds < 0 || seconds > 900 {
		return Signer{}, errors.New("invalid X-Amz-Expires")
	}
	if date, err := time.Parse(dateLayout, query.Get("x-amz-date")); err != nil || time.Since(date) > maxAge {
		return Signer{}, errors.New("invalid or old X-Amz-Date")
	}
	keys, _, refused := s.authenticate(&http.Request{Method: http.MethodGet, URL: address, Host: address.Host, Header: http.Header{"X-K8s-Aws-Id": {cluster}}}, nil, "sts")
	if refused != nil {
		return Signer{}, refused
	}
	return Signer{ARN: keys.ARN, Host: address.Host, Expires: keys.Expires}, nil
}

// TokenURL decodes a token.
func TokenURL(token string) (*url.URL, error) {
	encoded, prefixed := strings.CutPrefix(token, "k8s-aws-v1.")
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if len(token) > 4096 || !prefixed || err != nil {
		return nil, errors.New("not an EKS token")
	}
	address, err := url.Parse(string(text))
	if err != nil {
		return nil, errors.New("the token holds no URL")
	}
	return address, nil
}

func partitionOf(host string) string {
	for _, partition := range [][2]string{
		{"aws-cn", `cn-[a-z]+-\d\.(amazonaws\.com\.cn|api\.amazonwebservices\.com\.cn)`},
		{"aws-us-gov", `us-gov-[a-z]+-\d\.(amazonaws\.com|api\.aws)`},
		{"aws", `(us|eu|ap|sa|ca|me|af|il|mx)-[a-z]+-\d\.(amazonaws\.com|api\.aws)`},
	} {
		if regexp.MustCompile(`^sts(-fips)?\.` + partition[1] + `$`).MatchString(host) {
			return partition[0]
		}
	}
	if host == globalHost {
		return "aws"
	}
	return ""
}
