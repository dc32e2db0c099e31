package awsauth

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Role is a role to assume. A session lasts an hour, which is STS's default and
// its limit for chained roles, unless a profile says otherwise.
type Role struct {
	ARN         string
	SessionName string
	ExternalID  string

	mfaSerial string
	seconds   int32
}

// sessionName defaults to the CLI's, on which trust policies may depend.
func (r Role) sessionName() *string {
	return aws.String(cmp.Or(r.SessionName, fmt.Sprintf("botocore-session-%d", time.Now().Unix())))
}

// IdentifyRole adds what decides the role's session to a login's inputs.
func (cfg *Config) IdentifyRole(login *sources.Inputs, role Role) {
	login.Add("role", role.ARN, role.SessionName, role.ExternalID, role.mfaSerial, strconv.Itoa(int(role.seconds)), cfg.EndpointURL("sts"))
}

// AssumeRole trades keys for a session of the role.
func (cfg *Config) AssumeRole(ctx context.Context, keys Keys, role Role) (Keys, error) {
	return cfg.assumeRole(ctx, keys, role, nil)
}

func (cfg *Config) assumeRole(ctx context.Context, keys Keys, role Role, person sources.Person) (Keys, error) {
	client, err := cfg.stsClient(ctx, role, keys)
	if err != nil {
		return Keys{}, err
	}
	input := &sts.AssumeRoleInput{
		RoleArn: &role.ARN, RoleSessionName: role.sessionName(), DurationSeconds: optional(role.seconds),
		ExternalId: optional(role.ExternalID), SerialNumber: optional(role.mfaSerial),
	}
	hint := "check that the role exists, that its trust policy admits you, with any external ID or MFA that it demands, and that it allows the session's length"
	if role.mfaSerial != "" {
		code, err := person.Ask(ctx, "MFA code for "+role.mfaSerial+": ")
		if err != nil {
			return Keys{}, err
		}
		if len(code) != 6 || strings.Trim(code, "0123456789") != "" {
			return Keys{}, fault.New(fault.Usage, "an MFA code is six digits", "log in again")
		}
		input.TokenCode, hint = &code, "a code works once, so wait for the next; or else "+hint
	}
	reply, err := client.AssumeRole(ctx, input)
	if err != nil {
		return Keys{}, Failure("STS", "assume "+role.ARN, err, hint)
	}
	return roleKeys(reply.Credentials, reply.AssumedRoleUser)
}

func (cfg *Config) stsClient(ctx context.Context, role Role, keys Keys) (*sts.Client, error) {
	// Opt-in regions refuse sessions from the global endpoint, and one session
	// serves every region, so a role is always assumed at a regional one.
	region := cfg.Region(ctx)
	if region == "" || region == globalRegion {
		region = HomeRegion(role.ARN)
	}
	endpoint, err := cfg.stsIn(ctx, region)
	if err != nil {
		return nil, err
	}
	client, err := cfg.HTTPClient()
	if err != nil {
		return nil, err
	}
	return sts.New(sts.Options{
		Region: endpoint.Region, BaseEndpoint: &endpoint.URL, HTTPClient: client, Credentials: keys.Provider(),
		Retryer: cfg.Retryer(ctx, role.mfaSerial == ""), // a code works once
	}), nil
}

// AccountOfKeys asks STS, which needs no permission.
func (cfg *Config) AccountOfKeys(ctx context.Context, keys Keys) (string, error) {
	client, err := cfg.stsClient(ctx, Role{}, keys)
	if err != nil {
		return "", err
	}
	reply, err := client.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", Failure("STS", "tell the account of "+keys.Subject, err, "check the keys")
	}
	if reply.Account == nil {
		return "", unreadable("STS")
	}
	return *reply.Account, nil
}

// AccountOf returns the account in an ARN, or "" for any other text.
func AccountOf(text string) string {
	parsed, _ := arn.Parse(text)
	return parsed.AccountID
}

func roleKeys(keys *types.Credentials, user *types.AssumedRoleUser) (Keys, error) {
	if keys == nil || user == nil {
		return Keys{}, unreadable("STS")
	}
	return Keys{
		ID: aws.ToString(keys.AccessKeyId), Secret: aws.ToString(keys.SecretAccessKey), SessionToken: aws.ToString(keys.SessionToken),
		Expires: aws.ToTime(keys.Expiration), Subject: aws.ToString(user.Arn),
	}, nil
}

// optional leaves an unset value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
