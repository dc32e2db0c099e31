resource "terraform_data" "greeting" {
  input = "hello from the kubernetes backend"
}

output "greeting" {
  value = terraform_data.greeting.output
}
